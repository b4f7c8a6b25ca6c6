//! Finds a bucket's address and keys: in Hadoop's settings, then AWS's variables, then its profile files.

use std::path::PathBuf;
use std::sync::Arc;

use howdah_core::{Result, ResultExt, bail, error};
use ini::{Ini, ParseOption};

use super::aws_login::{Keys, Login, Source};
use super::check_name;
use crate::failure::Advice;
use crate::settings::{METADATA_SERVICE, Sources, header_safe};
use crate::transport::parse_endpoint;

/// The parts of a set of keys: each one's Hadoop key, and its name in a profile and for `object_store`.
const KEY_PARTS: [(&str, &str); 3] = [
    ("access.key", "aws_access_key_id"),
    ("secret.key", "aws_secret_access_key"),
    ("session.token", "aws_session_token"),
];
const METADATA_ADDRESSES: [&str; 3] = [
    "aws_container_credentials_relative_uri",
    "aws_container_credentials_full_uri",
    "aws_container_authorization_token_file",
];

const USUAL_REGION: &str = "us-east-1";
const CHECKSUM: &str = "create.checksum.algorithm";

type Options = Vec<(&'static str, String)>;

/// What becomes of a bucket's keys with time.
#[derive(Default)]
pub enum Expiry {
    /// Nothing that is known here.
    #[default]
    None,
    /// Temporary ones that nothing replaces, with their end if the environment tells it.
    Frozen(Option<String>),
    /// The login replaces them. It `is_lent` if it came with the job.
    Replaced { login: Arc<Login>, is_lent: bool },
}

#[derive(Default)]
struct Access {
    options: Options,
    found_settings: Vec<(String, String)>,
    expiry: Expiry,
}

/// The secret key under which a job holds the temporary keys that it was submitted with.
pub fn key_of_lent(bucket: &str) -> String {
    format!("howdah.object.s3.{bucket}.credentials")
}

pub struct S3Settings {
    /// The bucket's own URL.
    pub url: String,
    pub region: String,
    /// Credentials and the like, under the names of `object_store`.
    pub options: Options,
    pub found_settings: Vec<(String, String)>,
    pub expiry: Expiry,
    pub block_size_key: String,
    pub advice: Advice,
}

struct Lookup<'a> {
    sources: &'a Sources<'a>,
    bucket: &'a str,
}

impl S3Settings {
    pub fn read(sources: &Sources<'_>, bucket: &str) -> Result<Self> {
        check_name("bucket", bucket)?;
        let lookup = Lookup { sources, bucket };
        let (url, region) = lookup.address()?;
        let Access { mut options, mut found_settings, expiry } = lookup.credentials(&region)?;
        found_settings.extend(lookup.found_address(&region)?);
        options.extend(lookup.encryption()?);
        options.push(("request_payer", lookup.flag("requester.pays.enabled", false)?.to_string()));
        options.push(("disable_bulk_delete", (!lookup.flag("multiobjectdelete.enable", true)?).to_string()));
        options.extend(lookup.checksum()?);
        let (block_size_key, advice) = (lookup.key_for("block.size")?, lookup.advice()?);
        Ok(Self { url, region, options, found_settings, expiry, block_size_key, advice })
    }
}

/// An endpoint of Amazon's, without the domain.
fn amazon_host(url: &str) -> Option<&str> {
    url.trim_end_matches(".cn").strip_suffix(".amazonaws.com")
}

fn region_in(url: &str) -> Option<&str> {
    let label = amazon_host(url)?.trim_end_matches(".vpce").rsplit(['.', '/']).next()?;
    Some(label.trim_start_matches("s3-")).filter(|&label| label != "s3")
}

impl Lookup<'_> {
    fn own_key(&self, tail: &str) -> String {
        format!("fs.s3a.bucket.{}.{tail}", self.bucket)
    }

    /// The bucket's own form of a key if that is set, else the general one.
    fn key_for(&self, tail: &str) -> Result<String> {
        let own = self.own_key(tail);
        Ok(if self.sources.conf.get_raw(&own)?.is_some() { own } else { format!("fs.s3a.{tail}") })
    }

    fn get(&self, tail: &str) -> Result<Option<String>> {
        self.sources.key(&self.key_for(tail)?)
    }

    fn flag(&self, tail: &str, default: bool) -> Result<bool> {
        self.sources.conf.flag(&self.key_for(tail)?, default)
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.sources.variable(&[&name.to_ascii_uppercase()])
    }

    fn variables(&self, names: &[&'static str]) -> Options {
        names.iter().filter_map(|&name| Some((name, self.variable(name)?))).collect()
    }

    fn profile(&self) -> String {
        self.sources.variable(&["AWS_PROFILE"]).unwrap_or("default".into())
    }

    fn profile_has(&self, names: &[&str]) -> Result<bool> {
        names.iter().try_fold(false, |has, name| Ok(has || self.profile_value(name)?.is_some()))
    }

    fn profile_value(&self, name: &str) -> Result<Option<String>> {
        let profile = self.profile();
        let files = [("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials"), ("AWS_CONFIG_FILE", ".aws/config")];
        for (variable, usual) in files {
            let path = self.variable(variable).map(PathBuf::from).or(self.sources.in_home(usual));
            let Some(path) = path.filter(|path| path.is_file()) else { continue };
            let plain = ParseOption { enabled_quote: false, enabled_escape: false, ..ParseOption::default() };
            let file = Ini::load_from_file_opt(&path, plain)
                .map_err(|cause| error!(Config, "cannot read {}: {cause}", path.display()))?;
            let sections = [profile.clone(), format!("profile {profile}")];
            if let Some(value) = sections.into_iter().find_map(|section| file.get_from(Some(section), name)) {
                return Ok(Some(value.to_owned()));
            }
        }
        Ok(None)
    }

    fn scheme(&self) -> Result<&'static str> {
        Ok(if self.flag("connection.ssl.enabled", true)? { "https" } else { "http" })
    }

    fn given_endpoint(&self) -> Result<Option<String>> {
        let scheme = self.scheme()?;
        let given =
            self.get("endpoint")?.or(self.sources.variable(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"]));
        let given = given.map(|text| if text.contains("://") { text } else { format!("{scheme}://{text}") });
        given.map(|url| parse_endpoint(&url).context(|| "fs.s3a.endpoint")).transpose()
    }

    fn address(&self) -> Result<(String, String)> {
        let (scheme, given) = (self.scheme()?, self.given_endpoint()?);
        let (amazon_host, in_host) =
            (given.as_deref().and_then(amazon_host), given.as_deref().and_then(region_in));
        let region = self.get("endpoint.region")?.or(in_host.map(String::from));
        let region = match region.or(self.sources.variable(&["AWS_REGION", "AWS_DEFAULT_REGION"])) {
            Some(region) => region,
            None => self.profile_value("region")?.unwrap_or(USUAL_REGION.into()),
        };
        check_name("region", &region)?;

        // Amazon's certificates do not cover a name with dots, and few other stores have a host for each bucket.
        let is_amazon = given.is_none() || amazon_host.is_some();
        let is_path_style = self.flag("path.style.access", !is_amazon || self.bucket.contains('.'))?;
        let is_global = amazon_host.is_some() && in_host.is_none();
        let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
        let endpoint = given.filter(|_| !is_global).unwrap_or(format!("{scheme}://s3.{region}.{domain}"));
        let has_name = howdah_http::reqwest::Url::parse(&endpoint)?.domain().is_some();
        let url = match is_path_style || !has_name {
            true => format!("{endpoint}/{}", self.bucket),
            false => endpoint.replacen("://", &format!("://{}.", self.bucket), 1),
        };
        Ok((parse_endpoint(&url)?, region))
    }

    /// What only this machine's variables and profile say of the bucket's address, as settings for a job's tasks.
    fn found_address(&self, region: &str) -> Result<Vec<(String, String)>> {
        let is_literal = |tail| {
            Result::<_>::Ok(
                self.sources
                    .conf
                    .get_raw(&self.key_for(tail)?)?
                    .is_some_and(|raw| !raw.is_empty() && !raw.contains("${")),
            )
        };
        let has_region = self.sources.variable(&["AWS_REGION", "AWS_DEFAULT_REGION"]).is_some();
        let mut found = Vec::new();
        if !is_literal("endpoint")? {
            found.extend(self.given_endpoint()?.map(|url| (self.own_key("endpoint"), url)));
        }
        if !is_literal("endpoint.region")? && (has_region || region != USUAL_REGION) {
            found.push((self.own_key("endpoint.region"), region.into()));
        }
        Ok(found)
    }

    /// The keys of one source. Parts of two sources are never mixed.
    fn key_set(
        &self,
        source: &str,
        get: impl Fn(&str, &str) -> Result<Option<String>>,
    ) -> Result<Option<Options>> {
        let mut found = Options::new();
        for (tail, name) in KEY_PARTS {
            if let Some(value) = get(tail, name)? {
                found.push((
                    name,
                    header_safe(&format!("the {} in {source}", tail.replace('.', " ")), value)?,
                ));
            }
        }
        let has = |part: usize| found.iter().any(|(name, _)| *name == KEY_PARTS[part].1);
        match (has(0), has(1)) {
            (true, true) => Ok(Some(found)),
            (false, false) => Ok(None),
            (true, false) => bail!(Config, "there is an access key in {source}, and no secret key"),
            (false, true) => bail!(Config, "there is a secret key in {source}, and no access key"),
        }
    }

    /// Gives no keys, which makes `object_store` ask a metadata service, only where the user has allowed that.
    fn credentials(&self, region: &str) -> Result<Access> {
        let providers = self.get("aws.credentials.provider")?.unwrap_or_default();
        if providers.contains("AssumedRoleCredentialProvider") {
            bail!(
                Unsupported,
                "fs.s3a.aws.credentials.provider asks for an assumed role; name it in an AWS profile instead"
            );
        }
        let is_anonymous = providers.contains("AnonymousAWSCredentialsProvider");
        let plain = |options| Access { options, ..Access::default() };
        let unsigned = || {
            let blank_keys = KEY_PARTS[..2].iter().map(|&(_, name)| (name, String::new()));
            plain(blank_keys.chain([("skip_signature", "true".into())]).collect())
        };
        if is_anonymous && !providers.contains(',') {
            return Ok(unsigned());
        }
        let has_own_keys = self.sources.key(&self.own_key("access.key"))?.is_some();
        let configured = |tail: &str, _: &str| match has_own_keys && tail == "session.token" {
            true => self.sources.key(&self.own_key(tail)),
            false => self.get(tail),
        };
        if let Some(keys) = self.key_set("the fs.s3a settings", configured)? {
            return Ok(plain(keys));
        }
        if let Some(access) = self.inherited(region)? {
            return Ok(access);
        }
        let names_service = ["InstanceProfileCredentials", "IAMInstanceCredentials", "ContainerCredentials"];
        if self.sources.allows_metadata_service()?
            || names_service.iter().any(|name| providers.contains(name))
        {
            return Ok(plain(self.variables(&METADATA_ADDRESSES)));
        }
        if is_anonymous {
            return Ok(unsigned());
        }
        bail!(
            Config,
            "there are no keys for the bucket {}: set fs.s3a.access.key and fs.s3a.secret.key, or AWS_ACCESS_KEY_ID \
             and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE; or set {METADATA_SERVICE}=true to use this machine's role",
            self.bucket
        )
    }

    /// What the job's submitter had, or else what AWS's own command would use here.
    fn inherited(&self, region: &str) -> Result<Option<Access>> {
        let by_login = |source, lent: Option<Keys>| {
            let is_lent = lent.is_some();
            let expiry = Expiry::Replaced { login: Login::shared(source, lent, region), is_lent };
            Ok(Some(Access { expiry, ..Access::default() }))
        };
        let frozen = |options: Options| {
            let named = KEY_PARTS.iter().zip(&options);
            let found_settings =
                named.map(|((tail, _), (_, value))| (self.own_key(tail), value.clone())).collect();
            let is_temporary = options.len() == KEY_PARTS.len();
            let end = self.variable("AWS_CREDENTIAL_EXPIRATION");
            let expiry = if is_temporary { Expiry::Frozen(end) } else { Expiry::None };
            Ok(Some(Access { options, found_settings, expiry }))
        };
        let key = key_of_lent(self.bucket);
        if let Some(json) = self.sources.conf.get_raw(&key)? {
            let lent: Keys =
                serde_json::from_str(&json).map_err(|_| error!(Config, "{key} holds no keys"))?;
            return by_login(lent.source.clone(), Some(lent));
        }
        if let Some(keys) = self.key_set("the environment", |_, name| Ok(self.variable(name)))? {
            return frozen(keys);
        }
        // A tool that logs in for the user writes new temporary keys to the profile.
        let asks_for_code = self.profile_has(&["mfa_serial"])?;
        if !asks_for_code && self.profile_has(&["role_arn", "sso_account_id", "aws_session_token"])? {
            return by_login(Source::Profile(self.profile()), None);
        }
        if let Some(keys) = self.key_set("the AWS profile", |_, name| self.profile_value(name))? {
            return frozen(keys);
        }
        if self.profile_has(&["credential_process"])? {
            return by_login(Source::Profile(self.profile()), None);
        }
        if self.variables(&["aws_web_identity_token_file", "aws_role_arn"]).len() == 2 {
            return by_login(Source::WebIdentity, None);
        }
        if asks_for_code && self.sources.variable(&["AWS_PROFILE"]).is_some() {
            bail!(
                Unsupported,
                "the AWS profile `{}` has mfa_serial, and Howdah cannot ask for a code; run \
                 `eval \"$(aws configure export-credentials --format env)\"` first",
                self.profile()
            );
        }
        Ok(None)
    }

    /// `object_store` has two of S3's algorithms, and a bucket that wants a checksum takes any.
    fn checksum(&self) -> Result<Option<(&'static str, String)>> {
        let algorithm = match self.get(CHECKSUM)?.map(|name| name.to_ascii_uppercase()).as_deref() {
            None | Some("NONE") => return Ok(None),
            Some("CRC64NVME") => "crc64nvme",
            Some(_) => "sha256",
        };
        Ok(Some(("checksum_algorithm", algorithm.into())))
    }

    /// It names the bucket's own keys, which beat the general ones and leave other buckets alone.
    fn advice(&self) -> Result<Advice> {
        let mut region = format!("set {} to that", self.own_key("endpoint.region"));
        if self.given_endpoint()?.is_some_and(|url| region_in(&url).is_some()) {
            region += &format!(", and {} to that region's endpoint", self.own_key("endpoint"));
        }
        Ok(Advice { region, checksum: format!("set {} to SHA256", self.own_key(CHECKSUM)) })
    }

    fn encryption(&self) -> Result<Options> {
        let algorithm = self.get("encryption.algorithm")?.or(self.get("server-side-encryption-algorithm")?);
        let key = self.get("encryption.key")?.or(self.get("server-side-encryption.key")?);
        let kind = match algorithm.as_deref() {
            None => return Ok(Options::new()),
            Some("AES256") => "AES256",
            Some("SSE-KMS") => "aws:kms",
            Some("DSSE-KMS") => "aws:kms:dsse",
            Some(other) => bail!(
                Unsupported,
                "fs.s3a.encryption.algorithm is {other}, and Howdah has AES256, SSE-KMS and DSSE-KMS"
            ),
        };
        let key = key.map(|key| ("sse_kms_key_id", key));
        Ok(key.into_iter().chain([("server_side_encryption", kind.into())]).collect())
    }
}
