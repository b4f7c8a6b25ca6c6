//! The credentials that work for a cloud's own command.

use std::process::Command;

use crate::issuer::Issuer;
use crate::store::{AZURE_HOST, Store, variable};
use crate::support::{Ran, Sandbox};

fn keys() -> [String; 2] {
    ["HOWDAH_TEST_S3_ACCESS_KEY", "HOWDAH_TEST_S3_SECRET_KEY"].map(variable)
}

fn refusing() -> Issuer {
    Issuer::start(|_| (403, String::new()))
}

/// A store with the input `in`, whose sandbox has no keys but what `profiles` give.
fn with_profiles(profiles: &str) -> Store {
    let store = Store::minio();
    store.configure(&["fs.s3a.access.key", "fs.s3a.secret.key"].map(|key| (key.into(), String::new())));
    let profiles = profiles.replace("HERE", &store.sandbox.path("").display().to_string());
    store.write("in", "a\n").sandbox.write("../home/.aws/config", profiles);
    store
}

fn run(store: &Store, issuer: &Issuer, line: &str) -> Ran {
    Ran::of(issuer.serve(&mut store.command(line)).env("AWS_PROFILE", "work"))
}

#[test]
#[ignore = "needs MinIO"]
fn a_profile_assumes_a_role() {
    let [id, secret] = keys();
    let store = with_profiles(&format!(
        "[profile base]\naws_access_key_id={id}\naws_secret_access_key={secret}\n\
         [profile work]\nrole_arn=arn:aws:iam::123456789012:role/any\nsource_profile=base\n"
    ));
    let mut command = store.command("run wordcount @/in @/out");
    let sts = format!("http://{}", store.proxy.address());
    Ran::of(refusing().serve(&mut command).env("AWS_PROFILE", "work").env("AWS_ENDPOINT_URL_STS", sts))
        .exits(0);
    assert_eq!(store.proxy.take_requests().iter().filter(|(line, _)| line.starts_with("POST / ")).count(), 1);
    assert_eq!(store.names("out"), ["_SUCCESS", "part-r-00000"]);

    let denied = "<ErrorResponse><Error><Code>AccessDenied</Code><Message>not your role</Message></Error></ErrorResponse>";
    let issuer = Issuer::start(move |_| (403, denied.into()));
    run(&store, &issuer, "fs -cat @/in").exits(1).says(&["profile `work` gives no keys", "not your role"]);
}

/// Its keys last for three seconds. They are wrong once the file `spoilt` is there.
fn with_program() -> Store {
    let (store, [id, secret]) = (with_profiles("[profile work]\ncredential_process=HERE/issue\n"), keys());
    let script = format!(
        r#"#!/bin/sh
cd "$(dirname "$0")" && echo >>issued
printf '{{"Version":1,"AccessKeyId":"{id}","SecretAccessKey":"{secret}%s","Expiration":"%s"}}' \
  "$(ls spoilt 2>/dev/null)" "$(date -u -d "+$(cat life) seconds" +%FT%TZ)"
"#
    );
    store.sandbox.script("issue", &script).write("life", "3");
    store
}

#[test]
#[ignore = "needs MinIO"]
fn a_programs_keys_are_replaced_under_a_long_job() {
    let (store, issuer) = (with_program(), refusing());
    let job = "streaming -D mapreduce.job.maps=1 -D mapreduce.map.maxattempts=1 -input @/in";
    run(&store, &issuer, &format!("{job} -output @/out -mapper 'sh -c \"sleep 3; cat\"'")).exits(0);
    assert!(store.sandbox.read("issued").len() >= 2);
    let spoiling = format!("{job} -output @/other -mapper 'sh -c \"touch spoilt; sleep 3; cat\"'");
    run(&store, &issuer, &spoiling).exits(1).says(&["the keys are wrong"]);
    store.sandbox.script("issue", "#!/bin/sh\necho log in first >&2\nexit 1\n");
    run(&store, &issuer, "fs -cat @/in").exits(1).says(&["profile `work` gives no keys", "log in first"]);
    assert_eq!(issuer.requests(), [""; 0]);
}

#[cfg(feature = "tracker")]
#[test]
#[ignore = "needs MinIO"]
fn submission_says_when_the_keys_that_it_ships_expire() {
    let (store, issuer, [_, secret]) = (with_program(), refusing(), keys());
    let tracker = crate::server::Tracker::start("");
    let submit = |output: &str, pause: u32| {
        let mut command = store.command(&format!(
            "streaming -jt {} -D mapreduce.job.maps=1 -D mapreduce.map.maxattempts=1 -input @/in -output @/{output} \
             -mapper 'sh -c \"sleep {pause}; cat\"'",
            tracker.address
        ));
        issuer.serve(&mut command).env("AWS_PROFILE", "work").env("HOWDAH_TOKEN", tracker.admin_token());
        command
    };
    store.sandbox.write("life", "600");
    let ran = Ran::of(&mut submit("out", 0)).exits(0);
    assert!(
        !ran.says(&["keys for the bucket howdah expire at 2", "profile `work`"]).stderr.contains(&secret)
    );
    // The tracker's account has no such profile.
    store.sandbox.write("life", "6");
    Ran::of(&mut submit("late", 7)).exits(1).says(&["the keys expired at 2"]);

    let names = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
    let variables = names.into_iter().zip(temporary_keys());
    let mut frozen = submit("frozen", 0);
    frozen.envs(variables).env("AWS_CREDENTIAL_EXPIRATION", "2099-01-01T00:00:00Z");
    Ran::of(&mut frozen).exits(0).says(&["expire at 2099-01-01T00:00:00Z; its tasks fail after that"]);
}

/// MinIO's answer, with a new set of temporary keys.
fn assumed_role() -> String {
    let mut curl = Command::new("curl");
    curl.args(["-sSf", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:sts", "-u", &keys().join(":")]);
    curl.args([
        "-d",
        "Action=AssumeRole&Version=2011-06-15",
        &format!("http://{}/", variable("HOWDAH_TEST_S3")),
    ]);
    Ran::of(&mut curl).exits(0).stdout
}

fn temporary_keys() -> [String; 3] {
    let answer = assumed_role();
    let element = |name| answer.split(&format!("<{name}>")).nth(1).unwrap().split('<').next().unwrap().into();
    ["AccessKeyId", "SecretAccessKey", "SessionToken"].map(element)
}

#[test]
#[ignore = "needs MinIO"]
fn an_sso_login_gives_keys() {
    let store = with_profiles(
        "[profile work]\nsso_session=site\nsso_account_id=1\nsso_role_name=analyst\n\
         [sso-session site]\nsso_region=us-east-1\nsso_start_url=https://localhost/start\n",
    );
    let [id, secret, token] = temporary_keys();
    let keys = serde_json::json!({ "roleCredentials":
        { "accessKeyId": id, "secretAccessKey": secret, "sessionToken": token, "expiration": 4_000_000_000_000_u64 } });
    let issuer = Issuer::start(move |_| (200, keys.to_string()));
    run(&store, &issuer, "fs -cat @/in").exits(1).says(&["profile `work` gives no keys", "aws sso login"]);

    // `aws sso login` names the file by the SHA-1 of the session's name.
    let name = Ran::of(Command::new("sh").args(["-c", "printf site | sha1sum | cut -c1-40"])).stdout;
    let login = r#"{"accessToken": "logged-in", "expiresAt": "2099-01-01T00:00:00Z"}"#;
    store.sandbox.write(&format!("../home/.aws/sso/cache/{}.json", name.trim()), login);
    run(&store, &issuer, "fs -cat @/in").exits(0).prints(&["a\n"]);
    let asked = issuer.requests().concat();
    assert!(
        asked.contains("role_name=analyst") && asked.contains("x-amz-sso_bearer_token: logged-in"),
        "{asked}"
    );
}

#[test]
#[ignore = "needs MinIO"]
fn a_web_identity_gives_keys() {
    let store = with_profiles("");
    let keys = assumed_role().replace("AssumeRoleRe", "AssumeRoleWithWebIdentityRe");
    let issuer = Issuer::start(move |_| (200, keys.clone()));
    let mut command = store.command("fs -cat @/in");
    command.env("AWS_WEB_IDENTITY_TOKEN_FILE", store.sandbox.write("identity", "signed").path("identity"));
    Ran::of(issuer.serve(&mut command).env("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/any"))
        .exits(0)
        .prints(&["a\n"]);
    assert!(issuer.requests()[0].contains("WebIdentityToken=signed"));
}

#[test]
fn a_login_of_az_gives_a_token() {
    let (sandbox, account) = (Sandbox::new(), Issuer::start(|_| (200, String::new())));
    let token =
        r#"{"accessToken": "from-az", "expiresOn": "2099-01-01 00:00:00.000000", "tokenType": "Bearer"}"#;
    sandbox.script("bin/az", &format!("#!/bin/sh\necho '{token}'\n")).write("azure/azureProfile.json", "{}");
    let line =
        format!("fs -D howdah.object.azure.endpoint={} -test -f abfs://box@{AZURE_HOST}/in", account.url());
    let mut command = sandbox.command(&line);
    command.env("AZURE_CONFIG_DIR", sandbox.path("azure")).env("PATH", sandbox.path("bin"));
    Ran::of(command.env("NO_PROXY", "*")).exits(0);
    assert!(account.requests()[0].contains("authorization: Bearer from-az"));
}
