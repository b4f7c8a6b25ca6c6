//! Finds a container's address and credentials: in Hadoop's settings, then Azure's variables.

use std::collections::HashMap;

use howdah_core::{Result, ResultExt, bail};

use super::check_name;
use crate::settings::{AZURE_ENDPOINT, METADATA_SERVICE, Sources, header_safe};
use crate::transport::parse_endpoint;

/// The key of an Azure storage account. Append `.ACCOUNT.dfs.core.windows.net` to set it for one account.
const ACCOUNT_KEY: &str = "fs.azure.account.key";
/// A shared access signature (SAS) for Azure, in place of the account's key.
const SAS_TOKEN: &str = "fs.azure.sas.fixed.token";

/// Credentials under the names of `object_store`. The first says which kind they are, so that it tries no other.
type Options = Vec<(&'static str, String)>;

pub struct AzureSettings {
    pub container: String,
    pub account: String,
    pub endpoint: String,
    pub options: Options,
    pub found_settings: Vec<(String, String)>,
}

struct Lookup<'a> {
    sources: &'a Sources<'a>,
    host: &'a str,
    /// The fields of the connection string and their like in other variables, if they are for this account.
    fields: HashMap<String, String>,
}

fn of_kind(kind: &str, settings: impl IntoIterator<Item = (&'static str, String)>) -> Options {
    [("credential_type", kind.to_owned())].into_iter().chain(settings).collect()
}

fn fields_for(sources: &Sources<'_>, account: &str) -> HashMap<String, String> {
    let text = sources.variable(&["AZURE_STORAGE_CONNECTION_STRING"]).unwrap_or_default();
    let pairs = text.split(';').filter_map(|field| field.trim().split_once('='));
    let mut fields: HashMap<String, String> =
        pairs.map(|(name, value)| (name.into(), value.into())).collect();
    if fields.get("AccountName").is_some_and(|name| name != account) {
        fields.clear();
    }
    let variables: [(&str, &[&str]); 3] = [
        ("AccountKey", &["AZURE_STORAGE_KEY", "AZURE_STORAGE_ACCOUNT_KEY"]),
        ("SharedAccessSignature", &["AZURE_STORAGE_SAS_TOKEN"]),
        ("BlobEndpoint", &["AZURE_STORAGE_SERVICE_ENDPOINT"]),
    ];
    if sources
        .variable(&["AZURE_STORAGE_ACCOUNT", "AZURE_STORAGE_ACCOUNT_NAME"])
        .is_none_or(|name| name == account)
    {
        fields.extend(
            variables.iter().filter_map(|&(field, names)| Some((field.into(), sources.variable(names)?))),
        );
    }
    fields
}

impl AzureSettings {
    pub fn read(sources: &Sources<'_>, authority: &str) -> Result<Self> {
        let Some((container, host)) = authority.split_once('@').filter(|(_, host)| host.contains('.')) else {
            bail!(Usage, "an Azure path starts like abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/");
        };
        check_name("container", container)?;
        check_name("host", host)?;
        let account = host.split('.').next().unwrap_or(host);
        let lookup = Lookup { sources, host, fields: fields_for(sources, account) };
        if lookup.get("fs.azure.encryption.encoded.client-provided-key")?.is_some() {
            bail!(Unsupported, "a client-provided encryption key is set, and Howdah cannot use one");
        }
        let endpoint = sources.key(AZURE_ENDPOINT)?.or(lookup.fields.get("BlobEndpoint").cloned());
        let endpoint = endpoint.unwrap_or(format!("https://{}", host.replacen(".dfs.", ".blob.", 1)));
        let endpoint = parse_endpoint(&endpoint).context(|| AZURE_ENDPOINT)?;
        let (options, found_settings) = match lookup.configured()? {
            Some(options) => (options, Vec::new()),
            None => lookup.inherited()?,
        };
        Ok(Self { container: container.into(), account: account.into(), endpoint, options, found_settings })
    }
}

impl Lookup<'_> {
    /// The account's own form of a key, else the general one.
    fn get(&self, key: &str) -> Result<Option<String>> {
        Ok(self.sources.key(&format!("{key}.{}", self.host))?.or(self.sources.key(key)?))
    }

    fn configured(&self) -> Result<Option<Options>> {
        let kind = self.get("fs.azure.account.auth.type")?.map(|kind| kind.to_ascii_lowercase());
        let allows = |wanted: &str| kind.as_deref().is_none_or(|kind| kind == wanted);
        if let Some(key) = self.get(ACCOUNT_KEY)?.filter(|_| allows("sharedkey")) {
            return Ok(Some(of_kind("access_key", [("access_key", key)])));
        }
        if let Some(token) = self.get(SAS_TOKEN)?.filter(|_| allows("sas")) {
            return Ok(Some(of_kind("sas_token", [("sas_token", header_safe(SAS_TOKEN, token)?)])));
        }
        let oauth = |tail: &str| self.get(&format!("fs.azure.account.oauth2.{tail}"));
        let client = oauth("client.id")?.map(|id| ("client_id", id));
        if let Some(secret) = oauth("client.secret")?.filter(|_| allows("oauth")) {
            let url = parse_endpoint(&oauth("client.endpoint")?.unwrap_or_default());
            let url = url.context(|| "fs.azure.account.oauth2.client.endpoint")?;
            let (login, tenant) =
                url.split("/oauth2").next().and_then(|url| url.rsplit_once('/')).unwrap_or_default();
            let rest =
                [("client_secret", secret), ("authority_host", login.into()), ("tenant_id", tenant.into())];
            return Ok(Some(of_kind("client_secret", client.into_iter().chain(rest))));
        }
        let provider = self.get("fs.azure.account.oauth.provider.type")?.unwrap_or_default();
        Ok((allows("oauth") && provider.ends_with("MsiTokenProvider"))
            .then(|| of_kind("managed_identity", client)))
    }

    fn has_login_of_az(&self) -> bool {
        let folder =
            self.sources.variable(&["AZURE_CONFIG_DIR"]).map(Into::into).or(self.sources.in_home(".azure"));
        folder.is_some_and(|folder| folder.join("azureProfile.json").is_file())
    }

    fn inherited(&self) -> Result<(Options, Vec<(String, String)>)> {
        let kinds =
            [("AccountKey", "access_key", ACCOUNT_KEY), ("SharedAccessSignature", "sas_token", SAS_TOKEN)];
        for (field, kind, key) in kinds {
            if let Some(secret) = self.fields.get(field) {
                let secret = header_safe("the Azure key in the environment", secret.clone())?;
                return Ok((
                    of_kind(kind, [(kind, secret.clone())]),
                    vec![(format!("{key}.{}", self.host), secret)],
                ));
            }
        }
        let variable =
            |name: &'static str| Some((name, self.sources.variable(&[&name.to_ascii_uppercase()])?));
        let identity =
            ["azure_client_id", "azure_tenant_id", "azure_authority_host"].into_iter().filter_map(variable);
        let options = if let Some(secret) = variable("azure_client_secret") {
            of_kind("client_secret", identity.chain([secret]))
        } else if let Some(file) = variable("azure_federated_token_file") {
            of_kind("workload_identity", identity.chain([file]))
        } else if self.sources.allows_metadata_service()? {
            of_kind("managed_identity", identity.chain(variable("identity_endpoint")))
        } else if self.has_login_of_az() {
            of_kind("azure_cli", [("use_azure_cli", "true".into())])
        } else {
            bail!(
                Config,
                "there are no credentials for {0}: set {ACCOUNT_KEY}.{0}, AZURE_STORAGE_KEY or \
                 AZURE_STORAGE_CONNECTION_STRING; or run `az login`; or set {METADATA_SERVICE}=true to use this machine's identity",
                self.host
            )
        };
        Ok((options, Vec::new()))
    }
}
