//! Tickets and keytabs, and what is said when they do not work.

use crate::site::{BRIEF, MAIN, MAIN_WEB, furnished, new_folder, of_kdc, ok, run, with_ticket};
use crate::support::{HOWDAH, Ran, Sandbox};

#[test]
#[ignore = "needs a KDC"]
fn a_ticket_serves_every_protocol_and_names_the_user() {
    let sandbox = furnished();
    let text: String = (0..5000).map(|line| format!("{line} w\n")).collect();
    sandbox.write("in", &text);
    for root in [MAIN, MAIN_WEB, BRIEF] {
        let folder = format!("{root}{}", new_folder());
        ok(&sandbox, &format!("fs -mkdir {folder}"));
        ok(&sandbox, &format!("fs -put in {folder}"));
        assert!(ok(&sandbox, &format!("fs -cat {folder}/in")).stdout == text);
        ok(&sandbox, &format!("run wordcount {folder}/in {folder}/out"));
        ok(&sandbox, &format!("fs -cat {folder}/out/part-r-00000")).prints(&["w\t5000\n"]);
        ok(&sandbox, &format!("fs -stat %u {folder}/out")).prints(&["reader"]);
    }
    ok(&sandbox, "fs -mkdir -p relative");
    ok(&sandbox, "fs -test -d /user/reader/relative");
}

#[test]
#[ignore = "needs a KDC"]
fn a_keytab_needs_no_kinit() {
    let (sandbox, folder) = (furnished(), new_folder());
    for (root, name) in [(MAIN, "a"), (MAIN_WEB, "b")] {
        let mut command = sandbox.command(&format!("fs -mkdir -p {root}{folder}/{name}"));
        command.env("KRB5_CLIENT_KTNAME", of_kdc("writer.keytab")).env("KRB5CCNAME", "MEMORY:");
        Ran::of(command.env("SSL_CERT_FILE", of_kdc("ca.pem"))).exits(0);
        ok(&sandbox, &format!("fs -stat %u {folder}/{name}")).prints(&["writer"]);
    }
    run(&sandbox, &format!("fs -mkdir {folder}/c")).exits(1).says(&["Permission denied", "user=reader"]);
}

#[test]
#[ignore = "needs a KDC"]
fn overwrite_spares_the_staging_area_of_the_tickets_user() {
    let (sandbox, folder) = (furnished(), format!("{MAIN}{}", new_folder()));
    let kept = format!("{folder}/stage/reader/.staging/kept");
    ok(sandbox.write("in", "a\n"), &format!("fs -mkdir -p {kept}"));
    ok(&sandbox, &format!("fs -put in {folder}"));
    let job = format!(
        "run wordcount -D mapreduce.jobtracker.staging.root.dir={folder}/stage -overwrite {folder}/in"
    );
    run(&sandbox, &format!("{job} {kept}")).says(&["the staging area"]);
    assert_eq!(ok(&sandbox, &format!("fs -ls {kept}")).stdout, "");
}

/// One command for HDFS's own protocol, one for its web server, and one for YARN's.
fn commands() -> [String; 3] {
    [
        format!("fs -ls {MAIN}/"),
        format!("fs -ls {MAIN_WEB}/"),
        "job -list -D mapreduce.framework.name=yarn".into(),
    ]
}

fn in_the_future(sandbox: &Sandbox, time: &str, line: &str) -> Ran {
    let mut command = sandbox.program("faketime");
    command.args([time, HOWDAH]).args(line.split(' ')).env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    with_ticket(sandbox, command)
}

#[test]
#[ignore = "needs a KDC"]
fn a_missing_or_expired_ticket_and_a_wrong_clock_are_named() {
    for line in commands() {
        let sandbox = furnished();
        let without = Ran::of(sandbox.command(&line).env("SSL_CERT_FILE", of_kdc("ca.pem")));
        without.says(&["there is no Kerberos ticket; run `kinit`"]);
        in_the_future(&sandbox, "+25 hours", &line).says(&["ticket has expired; run `kinit`"]);
        in_the_future(&sandbox, "+1 hour", &line).says(&["clock is too far"]);
        // With the server's ticket at hand, it is the server that objects.
        ok(&sandbox, &line);
        in_the_future(&sandbox, "+1 hour", &line).says(&["this machine's clock"]);
    }
}

#[test]
#[ignore = "needs a KDC"]
fn a_wrong_principal_certificate_or_configuration_is_named() {
    let sandbox = furnished();
    let as_server =
        |name| run(&sandbox, &format!("fs -D dfs.namenode.kerberos.principal={name} -ls /")).exits(1);
    as_server("nn/localhost@HOWDAH.TEST").says(&["the KDC knows no such principal", "nn/localhost"]);
    as_server("yarn/localhost@HOWDAH.TEST").says(&["check the server's principal"]);
    run(&sandbox, "fs -ls swebhdfs://127.0.0.1:21871/")
        .exits(1)
        .says(&["no such principal", "HTTP/127.0.0.1"]);
    for line in &commands()[1..] {
        sandbox.run(line).says(&["certificate is not trusted", "SSL_CERT_FILE"]);
    }
    Sandbox::new().run(&format!("fs -ls {MAIN}/")).exits(1).says(&["uses Kerberos", "HADOOP_CONF_DIR"]);
}

#[test]
#[ignore = "needs a KDC"]
fn a_machine_with_no_kerberos_library_runs_all_else() {
    let sandbox = furnished();
    // The loader stops at the first file of that name, and cannot load this one.
    sandbox.write("lib/libgssapi_krb5.so.2", "").write("in", "a\n");
    let without = |line: &str| {
        let mut command = sandbox.command(line);
        command.env("LD_LIBRARY_PATH", sandbox.path("lib"));
        with_ticket(&sandbox, command)
    };
    without("run wordcount -fs file:/// in out").exits(0);
    for line in commands() {
        without(&line).says(&["no Kerberos library", "libgssapi-krb5-2"]);
    }
}
