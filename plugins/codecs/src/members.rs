//! Decodes a row of whole streams, as `cat a.gz b.gz` makes.

use howdah_core::Result;

use crate::input::AnyInput;
use crate::stock::Decode;
use crate::window::{Budget, Usage};

/// A library's decoder of one stream.
pub trait Member: Send + 'static {
    /// How every stream starts, if all start alike.
    fn magic(&self) -> &'static [u8] {
        b""
    }

    /// Whether zeros may follow the last stream, as on a tape.
    fn allows_padding(&self) -> bool {
        false
    }

    fn step(&mut self, input: &[u8], out: &mut [u8]) -> Step;

    /// How much of its output the stream at hand makes the decoder remember, if that can be much.
    fn window(&self) -> u64 {
        0
    }

    /// Frees the window of a stream that has ended.
    fn free_window(&mut self) -> Result<()> {
        Ok(())
    }

    /// Gets ready for the stream after one that has ended.
    fn restart(&mut self);
}

pub struct Step {
    pub read: usize,
    pub written: usize,
    /// Whether the stream has ended, or what is wrong with it.
    pub outcome: Result<bool, String>,
}

#[derive(PartialEq)]
enum Place {
    Start,
    Inside,
    After,
}

pub struct Members<M> {
    member: M,
    place: Place,
    /// Dropped after `member`, whose memory it stands for.
    usage: Option<Usage>,
}

impl<M: Member> Members<M> {
    pub fn of(member: M) -> Box<dyn Decode> {
        Box::new(Self { member, place: Place::Start, usage: None })
    }

    /// For a decoder whose [window](Member::window) can be large.
    pub fn within(budget: Budget, member: M) -> Box<dyn Decode> {
        Box::new(Self { member, place: Place::Start, usage: Some(Usage::new(budget)) })
    }

    /// Starts the next stream, if there is one.
    fn begin(&mut self, input: &mut AnyInput<'_>) -> Result<bool> {
        let is_first = input.offset() == 0;
        let next = input.peek()?;
        if next.is_empty() {
            return Ok(false);
        }
        if next.iter().zip(self.member.magic()).any(|(found, due)| found != due) {
            if is_first {
                return Err(input.damaged("it does not start as such data does; is the file's suffix right?"));
            }
            let error = input.damaged("other bytes follow a whole stream");
            return if self.member.allows_padding() && only_zeros_follow(input)? {
                Ok(false)
            } else {
                Err(error)
            };
        }
        if std::mem::replace(&mut self.place, Place::Inside) == Place::After {
            self.member.restart();
        }
        Ok(true)
    }
}

fn only_zeros_follow(input: &mut AnyInput<'_>) -> Result<bool> {
    loop {
        let next = input.peek()?;
        match next.iter().take_while(|&&byte| byte == 0).count() {
            0 => return Ok(next.is_empty()),
            zeros => input.advance(zeros),
        }
    }
}

impl<M: Member> Decode for Members<M> {
    fn read(&mut self, input: &mut AnyInput<'_>, out: &mut [u8]) -> Result<usize> {
        while self.place == Place::Inside || self.begin(input)? {
            let Step { read, written, outcome } = self.member.step(input.peek()?, out);
            input.advance(read);
            let has_ended = outcome.map_err(|cause| {
                let of_window =
                    self.usage.as_ref().and_then(|usage| usage.explain_failure(self.member.window()));
                of_window.unwrap_or_else(|| input.damaged(cause))
            })?;
            if let Some(usage) = &mut self.usage {
                usage.add(written, self.member.window())?;
                if has_ended {
                    usage.end(|| self.member.free_window())?;
                }
            }
            if has_ended {
                self.place = Place::After;
            } else if read == 0 && written == 0 {
                return Err(input.cut_short());
            }
            if written > 0 {
                return Ok(written);
            }
        }
        Ok(0)
    }
}
