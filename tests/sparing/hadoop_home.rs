//! `howdah hadoop-home`.

use crate::support::{Ran, Sandbox};
use crate::{sh, with_input};

fn in_home(sandbox: &Sandbox, script: &str) -> Ran {
    let start =
        "unset HADOOP_CONF_DIR; export HADOOP_USER_NAME=ann; eval \"$(howdah hadoop-home ../hadoop)\"";
    sh(sandbox, &format!("{start}\n{script}"))
}

#[test]
fn a_script_for_a_new_cluster_runs_unedited() {
    let sandbox = with_input();
    sandbox.script("m.sh", "#!/bin/sh\ntr a-z A-Z\n");
    let script = r#"
        . $HADOOP_HOME/libexec/hadoop-config.sh
        $HADOOP_HOME/bin/hdfs namenode -format
        $HADOOP_HOME/sbin/start-dfs.sh; start-yarn.sh; mapred --daemon start historyserver
        hdfs dfsadmin -safemode wait | grep OFF
        hdfs dfs -mkdir /user; hdfs dfs -mkdir /user/ann; hdfs dfs -chown ann /user/ann
        jar=$(ls $HADOOP_HOME/share/hadoop/tools/lib/hadoop-streaming*.jar)
        [ "$jar" = "$(find $HADOOP_HOME -name 'hadoop-streaming*.jar')" ]
        python3 -m zipfile -t $HADOOP_HOME/contrib/streaming/hadoop-streaming*.jar
        hadoop fs -put in in; hadoop fs -setrep -w 1 in
        yarn jar $jar -D mapreduce.framework.name=yarn -files m.sh -input in -output /tmp/out -mapper m.sh
        hadoop jar $HADOOP_HOME/share/hadoop/mapreduce/*examples*.jar wordcount hdfs://nn:8020/tmp/out counts
        hadoop jar /nowhere/hadoop*streaming*jar -input hdfs:///user/ann/counts -output last -mapper cat
        hdfs dfs -get last last
        hdfs dfs -rm -r /tmp .
        stop-all.sh"#;
    in_home(&sandbox, script).exits(0);
    assert_eq!(sandbox.read("last/part-00000"), "NEW\t1\n");
    assert_eq!(sandbox.names(""), ["in", "last", "m.sh"]);
    assert!(sandbox.files("../hadoop/hdfs").is_empty());
}

#[test]
fn its_hdfs_is_a_disk_apart_whatever_the_configuration_says() {
    let sandbox = with_input();
    let site = r#"<configuration><property name="howdah.fs.mounts" value="hdfs://*=/"/></configuration>"#;
    sandbox.write("m.py", "mine").write("site/core-site.xml", site);
    let before = sandbox.files("");
    for hadoop in ["hadoop", "hadoop --config site", "HADOOP_CONF_DIR=../conf hadoop", "../elsewhere/hadoop"]
    {
        let script = format!(
            "mkdir -p ../elsewhere; ln -sf $HADOOP_HOME/bin/hadoop ../elsewhere
             {hadoop} fs -rm -r -f m.py $PWD/in ../../../../work/in
             {hadoop} fs -put m.py
             {hadoop} fs -cat /user/ann/m.py"
        );
        in_home(&sandbox, &script).exits(0).prints(&["mine"]);
        assert_eq!(sandbox.files(""), before, "{hadoop}");
    }
    in_home(&sandbox, "ln -s $PWD/in $HADOOP_HOME/hdfs/data; hadoop fs -rm '/data/*'")
        .exits(1)
        .says(&["Howdah did not write it"]);
    in_home(&sandbox, "hadoop fs -rm -r /").exits(1).says(&["root of a file system"]);
    assert_eq!(sandbox.files(""), before);
}

#[test]
fn its_trash_is_its_own() {
    let sandbox = with_input();
    sandbox.write("me/.Trash/Current/mine", "");
    let script = "export HOME=$PWD/me; hadoop fs -put in/a /a; hadoop fs -D fs.trash.interval=5 -rm /a
                  hadoop fs -find .Trash -name a; hadoop fs -expunge -immediate";
    in_home(&sandbox, script).exits(0).prints(&[".Trash/Current/"]);
    assert!(sandbox.files("../hadoop/hdfs").is_empty());
    assert_eq!(sandbox.names("me/.Trash/Current"), ["mine"]);
}

#[test]
fn howdah_itself_can_share_the_hdfs() {
    let script = "hadoop fs -put in/a; HADOOP_CONF_DIR=$HADOOP_HOME/etc/hadoop howdah fs -cat a";
    in_home(&with_input(), script).exits(0).prints(&["new"]);
}

#[test]
fn it_fills_only_a_new_folder_or_its_own() {
    let sandbox = with_input();
    sandbox.run("hadoop-home in").exits(5).says(&["already holds files"]);
    sandbox.run("hadoop-home a,b").exits(1).says(&["comma"]);
    assert_eq!(sandbox.files("").len(), 1);

    sh(&sandbox, "howdah hadoop-home \"it's here\"; it*/bin/hadoop fs -put in /in; mv it* moved").exits(0);
    sandbox.write("moved/etc/hadoop/hadoop-env.sh", "mine").write("moved/sbin/start-dfs.sh", "mine");
    sandbox.ok("hadoop-home moved --release 3.3.6");
    assert_eq!(sandbox.names("moved/share/hadoop/tools/lib"), ["hadoop-streaming-3.3.6.jar"]);
    assert_eq!(
        ["etc/hadoop/hadoop-env.sh", "sbin/start-dfs.sh"].map(|it| sandbox.read(&format!("moved/{it}"))),
        ["mine"; 2]
    );
    sh(&sandbox, "moved/bin/hdfs dfs -cat /in/a").exits(0).prints(&["new"]);
    sh(&sandbox, "cp moved/bin/hadoop .; ./hadoop fs -rm -r in").exits(1).says(&["works only in the folder"]);
}
