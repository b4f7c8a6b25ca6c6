//! The sizes of a job's containers, and how a task's is shared between Hadoop's JVM and Howdah.

use howdah_core::job::TaskKind;
use howdah_core::{Configuration, Result, bail, keys};

use crate::manager::Size;

/// What a JVM takes beside its heap, in megabytes.
const JVM_OVERHEAD: u64 = 128;

/// A JVM reserves 1 GiB for classes otherwise, which YARN counts against a container's virtual memory.
pub const SMALL_CLASS_SPACE: &str = "-XX:CompressedClassSpaceSize=128m";

/// The keys that size one kind of container.
pub struct Role {
    memory: &'static str,
    cores: &'static str,
    usual_megabytes: u64,
}

pub const MASTER: Role = Role {
    memory: "yarn.app.mapreduce.am.resource.mb",
    cores: "yarn.app.mapreduce.am.resource.cpu-vcores",
    usual_megabytes: 1536,
};
const MAP: Role =
    Role { memory: "mapreduce.map.memory.mb", cores: "mapreduce.map.cpu.vcores", usual_megabytes: 1024 };
const REDUCE: Role = Role {
    memory: "mapreduce.reduce.memory.mb",
    cores: "mapreduce.reduce.cpu.vcores",
    usual_megabytes: 1024,
};

impl Role {
    pub fn size(&self, conf: &Configuration) -> Result<Size> {
        // Hadoop writes -1 for "not set".
        let positive = |key| conf.parse::<i32>(key).map(|value| value.filter(|&n| n > 0).map(|n| n as u64));
        let megabytes = positive(self.memory)?.unwrap_or(self.usual_megabytes);
        Ok(Size { megabytes, cores: positive(self.cores)?.unwrap_or(1) })
    }
}

/// Refuses a container that no node can hold, which Hadoop would find out only after starting the master.
pub fn check_fit(conf: &Configuration, most: Size) -> Result<()> {
    let has_reduces = conf.parse::<u64>(keys::REDUCES)? != Some(0);
    for role in [MASTER, MAP].into_iter().chain(has_reduces.then_some(REDUCE)) {
        let size = role.size(conf)?;
        for (key, asked, most) in
            [(role.memory, size.megabytes, most.megabytes), (role.cores, size.cores, most.cores)]
        {
            if (1..asked).contains(&most) {
                bail!(Limit, "{key} is {asked}, and this cluster gives a container at most {most}");
            }
        }
    }
    Ok(())
}

fn heap_megabytes(container: Size) -> u64 {
    (container.megabytes / 4).clamp(128, 1024)
}

/// Makes Hadoop's JVMs small and quick to start, since they only pass blocks on. What `-D` set is left alone.
pub fn shrink_jvms(conf: &Configuration, hadoop: &mut Configuration) -> Result<()> {
    for (role, side) in [(MAP, "map"), (REDUCE, "reduce")] {
        let (size, key) = (role.size(conf)?, format!("mapreduce.{side}.java.opts"));
        hadoop.set(role.memory, size.megabytes);
        if conf.is_overlaid(&key) {
            continue;
        }
        let given = conf.get_raw(&key)?.or(conf.get_raw("mapred.child.java.opts")?).unwrap_or_default();
        let admin = conf.get_raw(&format!("mapreduce.admin.{side}.child.java.opts"))?.unwrap_or_default();
        let sizes_heap = |word: &&str| ["-Xmx", "-Xms", "-Xmn"].iter().any(|start| word.starts_with(start));
        let mut words: Vec<&str> = given.split(' ').filter(|word| !sizes_heap(word)).collect();
        // A JVM refuses two collectors.
        words.extend((!given.contains("GC") && !admin.contains("GC")).then_some("-XX:+UseSerialGC"));
        words.extend((!given.contains("CompressedClassSpaceSize")).then_some(SMALL_CLASS_SPACE));
        hadoop
            .set(&key, format!("{} -XX:TieredStopAtLevel=1 -Xmx{}m", words.join(" "), heap_megabytes(size)));
    }
    let most = heap_megabytes(MAP.size(conf)?) * 3 / 8;
    let asked = conf.parse::<u64>("mapreduce.task.io.sort.mb")?;
    hadoop.set("mapreduce.task.io.sort.mb", asked.unwrap_or(most).clamp(4, most));
    Ok(())
}

/// Gives the engine its container's cores, and half of the memory that the JVM leaves; children get the rest.
pub fn fit_engine(conf: &mut Configuration, kind: TaskKind) -> Result<()> {
    let size = if kind == TaskKind::Map { MAP } else { REDUCE }.size(conf)?;
    if conf.get_raw(keys::THREADS)?.is_none() {
        conf.set(keys::THREADS, size.cores);
    }
    if conf.get_raw(keys::MEMORY)?.is_none() {
        let left = size.megabytes.saturating_sub(heap_megabytes(size) + JVM_OVERHEAD);
        conf.set(keys::MEMORY, format!("{}m", (left / 2).max(32)));
    }
    Ok(())
}
