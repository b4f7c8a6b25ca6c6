//! `howdah tracker`: the job server, and its users.

use clap::Subcommand;
use howdah_core::job::warn;
use howdah_core::{Context, Result, host};
use howdah_runner_rpc::{ADMIN_TOKEN_FILE, state_folder};
use howdah_tracker::{Server, User, Users, keys};
use serde_json::json;

use super::output::{Output, table};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Arguments {
    /// Where to take jobs: HOST:PORT, tls://HOST:PORT or unix:///PATH [default: 127.0.0.1:8021]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<String>,
    /// Where to serve the pages [default: 127.0.0.1:8088]
    #[arg(long, value_name = "ADDRESS")]
    web: Option<String>,
    /// The runner that gets the jobs [default: local]
    #[arg(long, value_name = "NAME")]
    runner: Option<String>,
    /// The chain of certificates for TLS, in PEM form
    #[arg(long, value_name = "FILE")]
    certificate: Option<String>,
    /// Its private key
    #[arg(long, value_name = "FILE")]
    key: Option<String>,
    /// Run each user's jobs under an account of their own; needs root
    #[arg(long)]
    accounts: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Manage the users of the tracker under this HOWDAH_HOME
    #[command(subcommand)]
    User(Action),
}

#[derive(Subcommand)]
enum Action {
    /// Add or change a user, and print a new token
    Add {
        name: String,
        /// Whether they may do anything, and act for others
        #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        admin: Option<bool>,
        /// The account for their jobs, if it has another name
        #[arg(long, value_name = "NAME")]
        account: Option<String>,
        /// Their groups in access lists
        #[arg(long, value_name = "A,B")]
        groups: Option<String>,
    },
    /// Revoke all of a user's tokens
    Revoke { name: String },
    /// List the users
    List,
}

pub fn run(context: &Context, arguments: Arguments, output: Output) -> Result<()> {
    match arguments.command {
        Some(Command::User(action)) => manage(&Users::open()?, action, output),
        None => serve(context, arguments, output),
    }
}

fn serve(context: &Context, arguments: Arguments, output: Output) -> Result<()> {
    let mut conf = context.conf().clone();
    let options = [
        (keys::LISTEN, arguments.listen, "--listen"),
        (keys::WEB, arguments.web, "--web"),
        (keys::RUNNER, arguments.runner, "--runner"),
        (howdah_runner_rpc::keys::TLS_CERTIFICATE, arguments.certificate, "--certificate"),
        (howdah_runner_rpc::keys::TLS_KEY, arguments.key, "--key"),
        (keys::ACCOUNTS, arguments.accounts.then(|| "true".into()), "--accounts"),
    ];
    for (key, value, option) in options {
        value.inspect(|value| conf.set_from(key, value, option));
    }
    let server = Server::bind(&context.with_conf(conf))?;
    if !server.maps_accounts() {
        warn(format_args!(
            "every job runs under the account {}, so any job can read the tracker's files, the admin's token among \
             them. To keep users apart, start it as root with --accounts",
            host::user_name()
        ));
    }
    let address = server.address().to_string();
    let url = server.web_url();
    let token = state_folder()?.join(ADMIN_TOKEN_FILE);
    output.report(
        &json!({ "address": address, "web": url, "admin_token_file": token }),
        format_args!("Submit with:  -jt {address}\nWatch at:     {url}\nAdmin token:  {}", token.display()),
    )?;
    server.run()
}

fn manage(users: &Users, action: Action, output: Output) -> Result<()> {
    match action {
        Action::Add { name, admin, account, groups } => {
            let mut user = users.find(&name)?.unwrap_or_else(|| User::new(&name));
            user.is_admin = admin.unwrap_or(user.is_admin);
            user.account = account.or(user.account);
            user.groups =
                groups.map_or(user.groups, |list| list.split_terminator(',').map(Into::into).collect());
            let token = users.add(&user)?;
            output.report(&json!({ "user": name, "token": token }), &token)
        }
        Action::Revoke { name } => {
            let count = users.revoke(&name)?;
            output.report(
                &json!({ "user": name, "revoked": count }),
                format_args!("Tokens of {name} revoked: {count}"),
            )
        }
        Action::List => {
            let all = users.list()?;
            let row = |user: &User| {
                let role = if user.is_admin { "admin" } else { "user" };
                let account = user.account.as_deref().unwrap_or("-");
                [&user.name, role, &user.tokens.to_string(), account, &user.groups.join(",")]
                    .map(String::from)
            };
            let heading = ["Name", "Role", "Tokens", "Account", "Groups"].map(String::from);
            output.report(&all, table([heading].into_iter().chain(all.iter().map(row))))
        }
    }
}
