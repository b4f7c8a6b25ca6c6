//! Names each step's result, and decides which steps must run.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use howdah_core::for_flows::WHOLE_MAPPER;
use howdah_core::for_flows::unless_missing;
use howdah_core::fs::FsPath;
use howdah_core::{Context, ErrorKind, Result, ResultExt, bail, error};
use serde::{Deserialize, Serialize};

use crate::cache::{Cache, Entry};
use crate::code::{Code, Halves};
use crate::digest::{self, Digest};
use crate::files::{self, Contents, Stamped, contents};
use crate::graph::Graph;
use crate::node::{Node, Origin};
use crate::reasons::{Receipt, why};
use crate::settings::{Parts, parts_of};

/// Rises when the same step on the same input may give other bytes than before.
const RULES: u32 = 1;
const FORCED: &str = "--force";

/// What a client asks of a flow.
#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    /// The flow's file, or the name that a program gave it.
    pub flow: String,
    /// Names its folder in the cache.
    pub id: Digest,
    pub cache: FsPath,
    pub graph: Graph,
    pub goals: BTreeSet<usize>,
    /// For each step that must run whatever is kept, a value that it has never had.
    pub forced: BTreeMap<String, String>,
    pub overwrite: bool,
    pub shared: Parts,
}

impl Order {
    /// The flow's name without its folder.
    pub fn title(&self) -> &str {
        self.flow.rsplit('/').next().unwrap_or(&self.flow)
    }
}

/// The output of one mapper, whatever it is given.
#[derive(Clone)]
pub struct Recipe {
    pub label: String,
    pub name: Digest,
}

/// A node, with all that its result rests on.
#[derive(Default)]
pub struct Named {
    pub name: Digest,
    pub parts: Parts,
    pub code: Code,
    /// For each feed: its files, if it is no step.
    pub files: Vec<Vec<Stamped>>,
    /// For each feed: its mappers, in their order.
    pub recipes: Vec<Vec<Recipe>>,
}

/// A step's result.
#[derive(Clone)]
pub struct Made {
    pub folder: FsPath,
    pub files: Contents,
    /// None for an output.
    pub entry: Option<Entry>,
    /// False if its code or input changed while it was made. Then its name says nothing of it.
    pub is_steady: bool,
}

pub enum Verdict {
    /// No goal needs its result.
    Unneeded,
    Reused(Made),
    Runs(String),
}

pub struct Plan {
    pub order: Order,
    pub context: Context,
    /// The order's, with those of secrets.
    shared: Parts,
    pub cache: Cache,
    /// For the nodes that the goals rest on.
    pub named: BTreeMap<usize, Named>,
}

impl Plan {
    pub fn new(context: &Context, order: &Order) -> Result<Self> {
        let mut shared = order.shared.clone();
        shared.extend(parts_of(context, context.conf(), context.conf().secrets()?.into_keys())?);
        let cache = Cache::at(context, order.cache.clone());
        let mut plan =
            Self { order: order.clone(), context: context.clone(), shared, cache, named: BTreeMap::new() };
        for index in order.graph.with_sources(&order.goals) {
            let node = &order.graph.nodes[index];
            let named = plan.name(node).context(|| &node.place)?;
            plan.named.insert(index, named);
        }
        Ok(plan)
    }

    pub fn node(&self, index: usize) -> &Node {
        &self.order.graph.nodes[index]
    }

    /// A file of the flow's own folder in the cache.
    pub fn note_of(&self, kind: &str, step: &str) -> FsPath {
        self.cache.flow_folder(&self.order.id).join(kind).join(step)
    }

    /// The flow's settings under those of `node`.
    pub fn context_of(&self, node: &Node) -> Context {
        node.context(&self.context)
    }

    /// `node`, and the steps that are fused into it.
    pub fn members<'a>(&'a self, node: &'a Node) -> Result<Vec<&'a Node>> {
        let fused: BTreeSet<&str> = node.fused().collect();
        fused
            .into_iter()
            .map(|name| Ok(self.node(self.order.graph.index_of(name)?)))
            .chain([Ok(node)])
            .collect()
    }

    fn halves(&self, node: &Node) -> Result<Halves> {
        let context = &self.context_of(node);
        let Halves { mut maps, rest, relative } = Halves::of(context, &self.order.graph, node)?;
        for &awaited in &node.awaited {
            maps.parts.insert(format!("@{}", self.node(awaited).name), self.version_of(awaited)?);
        }
        maps.parts.extend(parts_of(context, context.conf(), node.conf.keys().cloned())?);
        let salt = match self.order.forced.get(&node.name) {
            Some(salt) => Some(salt.clone()),
            // The bytes themselves count, so a file that is damaged cannot bring back an older result.
            None => unless_missing(context.storage().read(&self.note_of("forced", &node.name)))?
                .map(|bytes| String::from_utf8_lossy(&bytes).into()),
        };
        maps.parts.extend(salt.map(|salt| (format!("{FORCED} {}", node.name), salt)));
        Ok(Halves { maps, rest, relative })
    }

    /// All the code of `node` as it is now, and that of each member's mappers by its name.
    pub fn code_of<'a>(&'a self, node: &'a Node) -> Result<(Code, BTreeMap<&'a str, Parts>)> {
        let (mut all, mut mappers) = (Code::default(), BTreeMap::new());
        for member in self.members(node)? {
            let Halves { maps, rest, .. } = self.halves(member)?;
            mappers.insert(member.name.as_str(), maps.parts.clone());
            for code in [maps, rest] {
                merge(&mut all.parts, &code.parts);
                all.files.extend(code.files);
            }
        }
        Ok((all, mappers))
    }

    /// A reader sees where a result lies too: a folder's name may be a column.
    fn version_of(&self, index: usize) -> Result<Digest> {
        digest::of(&(&self.named[&index].name, &self.node(index).output))
    }

    fn name(&self, node: &Node) -> Result<Named> {
        if node.is_passing() {
            return Ok(Named { files: vec![Vec::new(); node.feeds.len()], ..Named::default() });
        }
        let (code, mappers) = self.code_of(node)?;
        let mut parts = self.shared.clone();
        merge(&mut parts, &code.parts);
        let sides: Vec<_> = node.feeds.iter().map(|feed| &feed.side).collect();
        let mut options = node.options.clone();
        options.verbose = false;
        parts.insert("its definition".into(), digest::of(&(&node.job, options, sides))?);

        let (mut files, mut versions, mut recipes) = (Vec::new(), Vec::new(), Vec::new());
        for feed in &node.feeds {
            files.push(match &feed.origin {
                Origin::Files(pattern) => self.list(node, pattern)?,
                Origin::Step(_) => Vec::new(),
            });
            let stamps: Vec<_> =
                files[files.len() - 1].iter().map(|file| (&file.status.path, &file.stamp)).collect();
            versions.push(feed.step().map_or_else(|| digest::of(&stamps), |source| self.version_of(source))?);

            let side = &feed.side;
            let mut name = digest::of(&(
                RULES,
                &self.shared,
                &side.from,
                &side.columns,
                &node.options.encoding,
                node.options.per_file,
            ))?;
            let mut chain = Vec::new();
            for command in &side.commands {
                name = digest::of(&(name, &command.text, &mappers[&*command.step]))?;
                chain.push(Recipe { label: command.step.clone(), name: name.clone() });
            }
            if node.job.is_some() {
                chain.push(Recipe {
                    label: WHOLE_MAPPER.into(),
                    name: digest::of(&(name, &side.tag, &parts))?,
                });
            }
            recipes.push(chain);
        }
        Ok(Named { name: digest::of(&(RULES, &parts, versions))?, parts, code, files, recipes })
    }

    /// An input that a step writes would be named before it is made.
    fn list(&self, node: &Node, pattern: &str) -> Result<Vec<Stamped>> {
        let context = self.context_of(node);
        let whole = context.storage().qualify(pattern).ok();
        let is_within = |path: &FsPath, folder: &FsPath| path.relative_to(folder).is_some();
        let listed = files::of_input(&context, pattern);
        for (writer, output) in
            self.order.graph.nodes.iter().filter_map(|own| Some((own, own.output.as_ref()?)))
        {
            let is_hidden = |below: &str| below.split('/').any(|name| name.starts_with(['_', '.']));
            let holds_output =
                |whole: &FsPath| output.relative_to(whole).is_some_and(|below| !is_hidden(below));
            if whole.as_ref().is_some_and(|whole| is_within(whole, output) || holds_output(whole))
                || listed.iter().flatten().any(|file| is_within(&file.status.path, output))
            {
                if writer.name == node.name {
                    bail!(Usage, "its input {pattern} overlaps its own output");
                }
                bail!(
                    Usage,
                    "its input {pattern} overlaps the output of step {0}; to read that, write \"@{0}\"",
                    writer.name
                );
            }
        }
        let is_step = self.order.graph.nodes.iter().any(|own| own.name == pattern && own.name != node.name);
        listed.map_err(|error| match error.kind() {
            ErrorKind::NotFound if is_step => {
                error!(NotFound, "{error}; to read the step of that name, write \"@{pattern}\"")
            }
            _ => error,
        })
    }

    /// The names in the cache that this run may read or write.
    pub fn needs(&self) -> BTreeSet<Digest> {
        let recipes =
            self.named.values().flat_map(|own| own.recipes.iter().flatten().map(|recipe| &recipe.name));
        self.named
            .values()
            .map(|own| &own.name)
            .chain(recipes)
            .filter(|name| !name.is_empty())
            .cloned()
            .collect()
    }

    /// How long to wait before reading any file, so that every later write to it changes its stamp.
    pub fn settles_in(&self) -> Duration {
        let files =
            self.named.values().flat_map(|own| own.files.iter().chain(own.code.files.values()).flatten());
        files.map(|file| file.settles_in).max().unwrap_or_default()
    }

    /// A verdict for every node of the graph.
    pub fn judge(&self) -> Result<Vec<Verdict>> {
        let mut needed = self.order.goals.clone();
        let mut verdicts: Vec<_> = self.order.graph.nodes.iter().map(|_| Verdict::Unneeded).collect();
        while let Some(index) = needed.pop_last() {
            verdicts[index] = self.verdict(index).context(|| &self.node(index).place)?;
            if matches!(verdicts[index], Verdict::Runs(_)) {
                needed.extend(self.node(index).sources());
            }
        }
        Ok(verdicts)
    }

    fn verdict(&self, index: usize) -> Result<Verdict> {
        let (node, named) = (self.node(index), &self.named[&index]);
        if node.is_passing() {
            return Ok(Verdict::Runs("its result is not kept".into()));
        }
        if node.output.is_none()
            && let Some((entry, files)) = self.cache.find(&named.name)?
        {
            return Ok(Verdict::Reused(Made {
                folder: entry.data(),
                files,
                entry: Some(entry),
                is_steady: true,
            }));
        }
        let last: Option<Receipt> = self.cache.read(&self.note_of("steps", &node.name))?;
        let Some(last) = last else { return Ok(Verdict::Runs("it has not run before".into())) };
        Ok(Verdict::Runs(match &node.output {
            _ if last.name != named.name => why(&last, &self.receipt(index, None)?),
            None => "its result is no longer kept".into(),
            Some(output) => match contents(&self.context, output)? {
                None => "its output is missing".into(),
                Some(found) if last.output == Some(digest::of(&(output, &found))?) => {
                    return Ok(Verdict::Reused(Made {
                        folder: output.clone(),
                        files: found,
                        entry: None,
                        is_steady: true,
                    }));
                }
                Some(_) => "its output has changed".into(),
            },
        }))
    }

    /// What to remember of a step that has run. `output` sums up the folder that it wrote.
    pub fn receipt(&self, index: usize, output: Option<Digest>) -> Result<Receipt> {
        let (node, named) = (self.node(index), &self.named[&index]);
        let sources =
            node.sources().map(|source| (self.node(source).name.clone(), self.named[&source].name.clone()));
        Ok(Receipt::new(
            named.name.clone(),
            named.parts.clone(),
            sources.collect(),
            named.files.iter().flatten(),
            output,
        ))
    }
}

/// Two steps may mean different things by one name, and then both count.
fn merge(all: &mut Parts, more: &Parts) {
    for (name, sum) in more {
        let known = all.entry(name.clone()).or_default();
        if known != sum {
            *known += sum;
        }
    }
}
