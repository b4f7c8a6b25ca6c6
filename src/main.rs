//! The `howdah` command.

fn main() -> std::process::ExitCode {
    howdah::protocol::worker::mark_as_stock();
    howdah::main()
}
