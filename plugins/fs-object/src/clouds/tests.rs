//! Which address and keys the settings lead to. No client is built here, and nothing is sent.

use howdah_core::conf::is_secret;
use howdah_core::{Configuration, Result};

use super::azure_settings::AzureSettings;
use super::google;
use super::s3_settings::S3Settings;
use crate::settings::Sources;

const KEYS: &str = "fs.s3a.access.key=id fs.s3a.secret.key=secret";
const CONTAINER: &str = "box@acct.dfs.core.windows.net";

/// Words with a dot in their name are settings, and the others are variables.
fn with<T>(words: &str, read: impl FnOnce(&Sources<'_>) -> Result<T>) -> Result<T> {
    let pairs: Vec<_> = words.split_whitespace().map(|word| word.split_once('=').unwrap()).collect();
    let mut conf = Configuration::defaults();
    pairs.iter().filter(|(name, _)| name.contains('.')).for_each(|(name, value)| conf.set(name, value));
    let environment =
        |wanted: &str| pairs.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value.to_string());
    read(&Sources { conf: &conf, environment: &environment })
}

fn s3(words: &str) -> Result<S3Settings> {
    with(words, |sources| S3Settings::read(sources, "b"))
}

fn azure(words: &str) -> Result<AzureSettings> {
    with(words, |sources| AzureSettings::read(sources, CONTAINER))
}

fn keys_of(settings: &S3Settings) -> Vec<&str> {
    settings.options.iter().filter(|(name, _)| name.starts_with("aws_")).map(|(_, value)| &**value).collect()
}

#[track_caller]
fn refuses<T>(outcome: Result<T>, texts: &[&str]) {
    let message = outcome.err().expect("a refusal").to_string();
    assert!(texts.iter().all(|text| message.contains(text)), "{message}");
}

#[test]
fn the_advice_on_a_region_names_all_that_pins_the_bucket_to_another() -> Result<()> {
    let advice = |words| s3(&format!("{KEYS} {words}")).map(|settings| settings.advice.region);
    let own_region = "set fs.s3a.bucket.b.endpoint.region to that";
    assert_eq!(advice("fs.s3a.endpoint=s3.amazonaws.com")?, own_region);
    assert_eq!(
        advice("fs.s3a.endpoint=s3.eu-west-2.amazonaws.com")?,
        format!("{own_region}, and fs.s3a.bucket.b.endpoint to that region's endpoint")
    );
    Ok(())
}

#[test]
fn a_buckets_address() -> Result<()> {
    for (words, url, region) in [
        ("", "https://b.s3.us-east-1.amazonaws.com", "us-east-1"),
        ("AWS_REGION=eu-west-1", "https://b.s3.eu-west-1.amazonaws.com", "eu-west-1"),
        (
            "fs.s3a.endpoint=s3.eu-west-2.amazonaws.com AWS_REGION=x",
            "https://b.s3.eu-west-2.amazonaws.com",
            "eu-west-2",
        ),
        (
            "fs.s3a.endpoint=s3.amazonaws.com fs.s3a.endpoint.region=sa-east-1",
            "https://b.s3.sa-east-1.amazonaws.com",
            "sa-east-1",
        ),
        ("fs.s3a.path.style.access=true", "https://s3.us-east-1.amazonaws.com/b", "us-east-1"),
        (
            "fs.s3a.endpoint=localhost:9000 fs.s3a.connection.ssl.enabled=false",
            "http://localhost:9000/b",
            "us-east-1",
        ),
        ("fs.s3a.endpoint=localhost fs.s3a.path.style.access=false", "https://b.localhost", "us-east-1"),
        ("fs.s3a.endpoint=127.0.0.1:1 fs.s3a.path.style.access=false", "https://127.0.0.1:1/b", "us-east-1"),
        ("AWS_ENDPOINT_URL=http://localhost:1/", "http://localhost:1/b", "us-east-1"),
        (
            "fs.s3a.endpoint=localhost:1 fs.s3a.bucket.b.endpoint=localhost:2",
            "https://localhost:2/b",
            "us-east-1",
        ),
    ] {
        let settings = s3(&format!("{KEYS} {words}"))?;
        assert_eq!((&*settings.url, &*settings.region), (url, region), "{words}");
    }
    refuses(
        s3(&format!("{KEYS} fs.s3a.endpoint=http://id:secret@localhost")),
        &["fs.s3a.endpoint", "no user"],
    );
    refuses(with(KEYS, |sources| S3Settings::read(sources, "id:secret@b")), &["belong in the configuration"]);
    Ok(())
}

#[test]
fn keys_come_whole_from_the_nearest_source() -> Result<()> {
    let variables = "AWS_ACCESS_KEY_ID=env-id AWS_SECRET_ACCESS_KEY=env-secret AWS_SESSION_TOKEN=env-token";
    assert_eq!(keys_of(&s3(&format!("{KEYS} {variables}"))?), ["id", "secret"]);
    let own =
        "fs.s3a.session.token=t fs.s3a.bucket.b.access.key=own-id fs.s3a.bucket.b.secret.key=own-secret";
    assert_eq!(keys_of(&s3(&format!("{KEYS} {own}"))?), ["own-id", "own-secret"]);
    let inherited = s3(variables)?;
    assert_eq!(keys_of(&inherited), ["env-id", "env-secret", "env-token"]);
    assert_eq!(inherited.found_settings.iter().filter(|(key, _)| is_secret(key)).count(), 3);
    refuses(s3(&format!("fs.s3a.access.key=id {variables}")), &["no secret key"]);
    refuses(s3("fs.s3a.access.key=“id” fs.s3a.secret.key=s"), &["access key", "not ASCII"]);

    let home = tempfile::tempdir()?;
    std::fs::create_dir(home.path().join(".aws"))?;
    let profiles = "[default]\r\naws_access_key_id = a\r\naws_secret_access_key = b/+=\r\n[work]\naws_access_key_id=c\naws_secret_access_key=d\n";
    std::fs::write(home.path().join(".aws/credentials"), profiles)?;
    std::fs::write(
        home.path().join(".aws/config"),
        "[profile work]\ns3 =\n  max_queue_size = 9\nregion = eu-north-1\n",
    )?;
    assert_eq!(keys_of(&s3(&format!("HOME={}", home.path().display()))?), ["a", "b/+="]);
    let work = s3(&format!("HOME={} AWS_PROFILE=work", home.path().display()))?;
    assert_eq!((keys_of(&work), &*work.region), (vec!["c", "d"], "eu-north-1"));
    std::fs::write(home.path().join(".aws/config"), "[profile guarded]\nrole_arn=r\nmfa_serial=m\n")?;
    refuses(
        s3(&format!("HOME={} AWS_PROFILE=guarded", home.path().display())),
        &["mfa_serial", "export-credentials"],
    );
    Ok(())
}

#[test]
fn keys_for_another_place_give_an_error_that_says_what_to_set() {
    let elsewhere = "fs.s3a.endpoint=127.0.0.1:1 fs.s3a.bucket.other.access.key=id fs.s3a.bucket.other.secret.key=s \
                     howdah.object.azure.endpoint=http://127.0.0.1:1 AZURE_STORAGE_ACCOUNT=other AZURE_STORAGE_KEY=a2V5 \
                     fs.gs.storage.root.url=http://127.0.0.1:1";
    let opt_in = "howdah.object.metadata-service=true";
    refuses(s3(elsewhere), &["fs.s3a.access.key", "AWS_ACCESS_KEY_ID", opt_in]);
    refuses(azure(elsewhere), &["fs.azure.account.key.acct.dfs.core.windows.net", opt_in]);
    refuses(with(elsewhere, google::credentials), &["GOOGLE_APPLICATION_CREDENTIALS", opt_in]);
}

#[test]
fn a_containers_address_and_keys() -> Result<()> {
    let own = azure("fs.azure.account.key=b3RoZXI= fs.azure.account.key.acct.dfs.core.windows.net=a2V5")?;
    assert_eq!((&*own.endpoint, &*own.options[1].1), ("https://acct.blob.core.windows.net", "a2V5"));
    let text = "AccountName=acct;AccountKey=a2V5==;BlobEndpoint=http://127.0.0.1:1/acct";
    let inherited = azure(&format!("AZURE_STORAGE_CONNECTION_STRING={text}"))?;
    assert_eq!((&*inherited.endpoint, &*inherited.options[1].1), ("http://127.0.0.1:1/acct", "a2V5=="));
    assert!(is_secret(&inherited.found_settings[0].0));
    let oauth = azure(
        "fs.azure.account.auth.type=OAuth fs.azure.account.key=a2V5 fs.azure.account.oauth2.client.id=id \
         fs.azure.account.oauth2.client.secret=s fs.azure.account.oauth2.client.endpoint=https://localhost/t/oauth2/token",
    )?;
    let values: Vec<&str> = oauth.options.iter().map(|(_, value)| &**value).collect();
    assert_eq!(values, ["client_secret", "id", "s", "https://localhost", "t"]);
    Ok(())
}
