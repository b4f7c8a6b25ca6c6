//! Who a process is to a cluster: by a token, a Kerberos ticket, or its own word.

use howdah_core::Result;
use howdah_hadoop_security::kerberos;
use howdah_hadoop_security::tokens::{Terms, Token};

use crate::address::NameNodes;
use crate::settings::Settings;
use crate::tokens;

pub struct Login {
    pub user: String,
    pub token: Option<Token>,
    /// Whether `hdfs-native` will find the token, which it takes from the environment alone.
    pub is_ambient: bool,
}

impl Login {
    pub fn find(settings: &Settings, authority: &str, nodes: &NameNodes) -> Result<Self> {
        let mut token = tokens::of_process(nodes)?;
        let is_ambient = token.as_ref().is_some_and(tokens::is_for_rpc);
        let ticket = if settings.is_secure && token.is_none() { kerberos::user() } else { None };
        let owner = |token: &Token| Terms::of(token).ok().map(|terms| terms.user);
        if token.is_none() {
            // A client goes on with its ticket, which outlives the job's token and can fetch another.
            let of_job = tokens::of_job(&settings.conf, authority, nodes)?;
            token = of_job.filter(|token| ticket.is_none() || owner(token) != ticket);
        }
        token.iter().try_for_each(tokens::check)?;
        let proven = token.as_ref().and_then(owner).or(ticket).filter(|_| settings.is_secure);
        let user = settings.mapped_user.clone().or(proven).unwrap_or_else(|| settings.user.clone());
        Ok(Self { user, token, is_ambient })
    }
}
