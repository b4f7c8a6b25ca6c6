//! Delegation tokens, in the forms that Hadoop gives them.

use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hadoop_native::security::user::SerializedFormat;
pub use hadoop_native::security::user::{Credentials, Token};
use howdah_core::protocol::worker::TOKEN_FILE_VARIABLE;
use howdah_core::record::wire::{read_string, read_vlong, write_string};
use howdah_core::{Configuration, Result, ResultExt, bail, error, keys};

/// Who may renew a job's delegation tokens: by default you, or on YARN `yarn.resourcemanager.principal`. If it is
/// set, Howdah leaves renewing and cancelling them to that user.
pub const RENEWER: &str = "howdah.hdfs.renewer";

/// The token file that the environment names, as it does in a worker or a YARN container.
pub fn path_of_process() -> Option<PathBuf> {
    std::env::var_os(TOKEN_FILE_VARIABLE).filter(|path| !path.is_empty()).map(Into::into)
}

/// Whether a job that has not been submitted has tokens already, which are the user's to keep.
pub fn are_given(conf: &Configuration) -> Result<bool> {
    let holds_tokens = |key: &String| key == keys::TOKENS || key.starts_with("howdah.hdfs.cluster.");
    Ok(path_of_process().is_some()
        || conf.get_raw(keys::TOKEN_FILE)?.is_some()
        || conf.secrets()?.keys().any(holds_tokens))
}

/// Reads the form that Hadoop puts in URLs.
pub fn from_text(text: &str) -> Result<Token> {
    let bytes = URL_SAFE_NO_PAD.decode(text.trim()).map_err(|_| error!(Corrupt, "it is not a token"))?;
    let mut rest = &bytes[..];
    let mut next = || read_string(&mut rest).map(<[u8]>::to_vec);
    let (identifier, password) = (next()?, next()?);
    Ok(Token::new(identifier, password, String::from_utf8(next()?)?, String::from_utf8(next()?)?))
}

/// Writes that form.
pub fn to_text(token: &Token) -> String {
    let mut bytes = Vec::new();
    for field in [token.identifier(), token.password(), token.kind().as_bytes(), token.service().as_bytes()] {
        write_string(&mut bytes, field);
    }
    URL_SAFE_NO_PAD.encode(bytes)
}

/// Reads a token file, in either of Hadoop's formats.
pub fn from_file(bytes: &[u8]) -> Result<Credentials> {
    if !bytes.starts_with(b"HDTS") {
        bail!(Corrupt, "it is not a Hadoop token file");
    }
    Credentials::from_bytes(bytes).map_err(|cause| error!(Corrupt, "it is damaged: {cause}"))
}

/// The token file in a job's credentials.
pub fn of_job(conf: &Configuration) -> Result<Option<Credentials>> {
    let read = |text: String| from_file(&hex::decode(text)?);
    conf.get(keys::TOKENS)?.map(read).transpose().context(|| "the job's token file")
}

/// The setting that [`of_job`] reads.
pub fn to_setting(file: &Credentials) -> (String, String) {
    (keys::TOKENS.into(), hex::encode(file.to_bytes(SerializedFormat::Writable)))
}

/// What a token says of itself.
pub struct Terms {
    /// The first component of its owner's principal.
    pub user: String,
    /// The time past which it cannot be renewed, in milliseconds since 1970.
    pub end: u64,
}

impl Terms {
    /// Those of a delegation token.
    pub fn of(token: &Token) -> Result<Self> {
        let Some((0, mut rest)) = token.identifier().split_first() else {
            bail!(Unsupported, "the token for {} is of an unknown version", token.service())
        };
        let [owner, _renewer, _real_user] = [(); 3].map(|()| read_string(&mut rest));
        let [_issued, end] = [(); 2].map(|()| read_vlong(&mut rest));
        let user = str::from_utf8(owner?)?.split(['/', '@']).next().unwrap_or_default().to_owned();
        Ok(Self { user, end: end?.try_into().unwrap_or(0) })
    }
}
