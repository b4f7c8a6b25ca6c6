//! The report as one page of HTML, with no script and nothing to fetch.

use super::report::{Report, seconds};
use super::timeline::{Span, Timeline};

/// A timeline's width in its own units, each about a pixel.
const WIDTH: f64 = 1000.0;
/// Of more slots than this, an even sample is drawn.
const MOST_LANES: usize = 40;

pub fn render(report: &Report) -> String {
    let mut body = lines("p class=\"conclusion\"", "p", report.conclusions.iter().cloned());
    body += &format!("<h2>{}</h2>\n{}", escaped(&report.heading()), table(&report.measured_cells()));
    body += &lines("p class=\"note\"", "p", report.notes_on_same_splits());
    body += &charts(report.rows.iter().map(|row| (row.name.clone(), &row.timeline)).collect());
    if let Some(heading) = report.simulated_heading() {
        let rows = report.rows.iter();
        let timelines = rows
            .filter_map(|row| Some((format!("{}, simulated", row.name), &row.simulated.as_ref()?.timeline)));
        body += &format!("<h2>{}</h2>\n{}", escaped(&heading), table(&report.simulated_cells()));
        body += &charts(timelines.collect());
    }
    include_str!("page.html").replace("<!-- body -->", &body)
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn lines(open: &str, close: &str, texts: impl Iterator<Item = String>) -> String {
    texts.map(|text| format!("<{open}>{}</{close}>\n", escaped(&text))).collect()
}

fn table<const N: usize>(rows: &[[String; N]]) -> String {
    let row = |(index, cells): (usize, &[String; N])| {
        let tag = if index == 0 { "th" } else { "td" };
        format!("<tr>{}</tr>\n", lines(tag, tag, cells.iter().cloned()))
    };
    format!(
        "<div class=\"wide\"><table>\n{}</table></div>\n",
        rows.iter().enumerate().map(row).collect::<String>()
    )
}

/// All on one scale, so that they can be compared by eye.
fn charts(timelines: Vec<(String, &Timeline)>) -> String {
    let longest = timelines.iter().map(|(_, timeline)| timeline.wall).fold(0.0, f64::max);
    let legend = format!(
        "<p class=\"note\">A lane is a slot, and the full width is {}. <b class=\"map\">Map tasks</b> \
         <b class=\"reduce\">Reduce tasks</b> <b class=\"run\">Planning, idling and the commit</b></p>\n",
        seconds(longest)
    );
    timelines.iter().fold(legend, |page, (name, timeline)| page + &chart(name, timeline, WIDTH / longest))
}

fn chart(name: &str, timeline: &Timeline, scale: f64) -> String {
    let slots = timeline.slots.max(1);
    let name = escaped(name);
    let step = slots.div_ceil(MOST_LANES);
    let lanes = slots.div_ceil(step);
    let mut shapes =
        format!("<rect class=\"run\" width=\"{:.1}\" height=\"{lanes}\"/>", timeline.wall * scale);
    for (class, spans) in [("map", &timeline.maps), ("reduce", &timeline.reduces)] {
        for (lane, spans) in into_lanes(spans, slots).into_iter().step_by(step).enumerate() {
            for (bar, tasks) in bars(&spans, 3.0 / scale) {
                // The gap sets one task off from the next.
                let left = bar.start * scale;
                let width = (bar.len() * scale - 1.0).max(0.5);
                let what = crate::text::counted(tasks, &format!("{class} task"));
                shapes += &format!(
                    "<rect class=\"{class}\" x=\"{left:.1}\" y=\"{lane}.1\" width=\"{width:.1}\" height=\".8\">\
                     <title>{what}, {}</title></rect>",
                    seconds(bar.len())
                );
            }
        }
    }
    let sample = if step > 1 { format!(", one slot in {step}") } else { String::new() };
    format!(
        "<figure><figcaption><b>{name}</b> {}{sample}</figcaption><svg role=\"img\" viewBox=\"0 0 {WIDTH} {lanes}\" \
         preserveAspectRatio=\"none\" height=\"{}\"><title>The tasks under {name}</title>{shapes}</svg></figure>\n",
        seconds(timeline.wall),
        (lanes * 14).min(120)
    )
}

/// Each task goes to the slot that has been free the longest.
fn into_lanes(spans: &[Span], slots: usize) -> Vec<Vec<Span>> {
    let mut spans = spans.to_vec();
    spans.sort_by(|a, b| a.start.total_cmp(&b.start));
    let mut lanes = vec![Vec::new(); slots.min(spans.len())];
    let mut free: std::collections::BTreeSet<(u64, usize)> = (0..lanes.len()).map(|lane| (0, lane)).collect();
    for span in spans {
        let (_, lane) = free.pop_first().unwrap_or_default();
        lanes[lane].push(span);
        free.insert((span.end.to_bits(), lane));
    }
    lanes
}

/// Tasks too short to see are drawn together, so the page's size does not grow with their number.
fn bars(lane: &[Span], shortest: f64) -> Vec<(Span, usize)> {
    let mut bars = Vec::<(Span, usize)>::new();
    for &span in lane {
        match bars.last_mut() {
            Some((bar, tasks)) if span.end - bar.start < shortest => {
                (bar.end, *tasks) = (span.end, *tasks + 1)
            }
            _ => bars.push((span, 1)),
        }
    }
    bars
}
