//! The interpreter, with scripts off so that it starts no process.
//!
//! The bits of the first byte choose the machine. Each part after it is a command, and perhaps its recorded output.
#![no_main]

use respool_fuzz::{halves, on_replay_thread, parts};
use respool_sandbox::script::NoScripts;
use respool_sandbox::{Command, Dialect, Exit, Listing, Machine, Platform, Recorded, Sandbox};

const FOLDER: &str = "/home/dev/work";

fn interpret(choices: u8, commands: &[u8]) {
    let bit = |number: u8| choices >> number & 1 == 1;
    let machine = Machine {
        dialect: [Dialect::Bash, Dialect::Zsh, Dialect::Posix, Dialect::Zsh][usize::from(choices & 3)],
        is_dialect_guessed: choices & 3 == 3,
        platform: if bit(2) { Platform::MacOs } else { Platform::Linux },
        home: Some("/home/dev".into()),
        project: Some(FOLDER.into()),
        branch: Some("main".into()),
    };
    let mut sandbox = Sandbox::default();
    if !bit(3) {
        sandbox.vfs.know_folder(FOLDER, Listing::Complete);
        sandbox.commit();
    }
    for (source, output) in parts(commands).map(halves) {
        let recorded = output.map_or_else(Recorded::default, |output| Recorded {
            exit: if bit(4) { Exit::Failed } else { Exit::Code(0) },
            is_complete: !bit(5),
            ..Recorded::succeeded(output.to_vec())
        });
        let source = &String::from_utf8_lossy(source);
        sandbox.run(&Command { source, folder: FOLDER, machine: &machine, recorded: &recorded }, &NoScripts);
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let [choices, commands @ ..] = input {
        on_replay_thread(|| interpret(*choices, commands));
    }
});
