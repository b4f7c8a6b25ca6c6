//! Who runs this process, and where.

use std::sync::LazyLock;

/// The login name of the effective user, or the user's number where it has no name, as in many containers.
pub fn user_name() -> String {
    // The look-up may go to a directory server, so it is made once.
    static NAME: LazyLock<String> = LazyLock::new(|| match uzers::get_effective_username() {
        Some(name) => name.to_string_lossy().into_owned(),
        None => uzers::get_effective_uid().to_string(),
    });
    NAME.clone()
}

/// This machine's name, as `hostname` prints it. No name server is asked.
pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// The user that storage and runners are told of: `HADOOP_USER_NAME`, else [`user_name`].
pub fn hadoop_user_name() -> String {
    std::env::var("HADOOP_USER_NAME").ok().filter(|name| !name.is_empty()).unwrap_or_else(user_name)
}
