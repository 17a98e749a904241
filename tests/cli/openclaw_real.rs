//! A move between two homes, with the real OpenClaw at both ends. docs/openclaw.md says how to run it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::json;

use crate::home::{Home, stdout_of};
use crate::openclaw_root::{CONFIG, export, holding, restore_point, tree, unpacked};

const NONE: [&str; 0] = [];

/// A process and its children, which end when this is dropped.
struct Running(Child);

impl Running {
    fn start(command: &mut Command) -> Running {
        Running(command.process_group(0).spawn().unwrap())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let group = Pid::from_raw(self.0.id() as i32);
        let _ = killpg(group, Signal::SIGTERM);
        let _ = self.0.wait();
        let _ = killpg(group, Signal::SIGKILL);
    }
}

struct Install {
    home: Home,
    release: &'static str,
    port: u16,
}

impl Install {
    fn new(release: &'static str, model_port: &str) -> Install {
        let (home, port) = (Home::new(), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port());
        let config = json!({
            "gateway": {"mode": "local", "bind": "loopback", "port": port, "auth": {"mode": "token", "token": "PLANTED-gateway"}},
            "update": {"checkOnStart": false},
            "logging": {"file": home.join("openclaw.log")},
            "agents": {"defaults": {"model": {"primary": "mock/m"}}},
            "models": {"providers": {"mock": {
                "baseUrl": format!("http://127.0.0.1:{model_port}/v1"), "apiKey": "PLANTED-provider", "api": "openai-completions",
                "models": [{"id": "m", "name": "m", "contextWindow": 200_000, "maxTokens": 8000}],
            }}},
        });
        home.write(CONFIG, config.to_string());
        fs::create_dir(home.join("tmp")).unwrap();
        Install { home, release, port }
    }

    /// A shell line in which `openclaw` is this release.
    fn shell(&self, line: &str) -> Command {
        let releases = PathBuf::from(std::env::var_os("OPENCLAW_RELEASES").expect("OPENCLAW_RELEASES is not set"));
        let programs = releases.join(self.release).join("node_modules/.bin");
        let mut command = self.home.program("bash");
        command.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
        command.env("TMPDIR", self.home.join("tmp")).args(["-c", line]);
        command.env("OPENCLAW_NO_AUTO_UPDATE", "1").env("OPENCLAW_DISABLE_BONJOUR", "1");
        command
    }

    fn run(&self, line: &str) -> String {
        stdout_of(&mut self.shell(line))
    }

    fn gateway(&self) -> Running {
        let mut gateway = Running::start(&mut self.shell("exec openclaw gateway run >gateway.log 2>&1"));
        let log = || fs::read_to_string(self.home.join("gateway.log")).unwrap_or_default();
        for _ in 0..600 {
            if TcpStream::connect(("127.0.0.1", self.port)).is_ok() && log().contains("] ready") {
                return gateway;
            }
            assert!(gateway.0.try_wait().unwrap().is_none(), "{}", log());
            std::thread::sleep(Duration::from_millis(500));
        }
        panic!("the gateway did not start: {}", log());
    }

    /// Lets OpenClaw work on a copy at the same path, since it writes all over a root even to list things.
    fn on_a_copy(&self, work: impl FnOnce()) {
        self.run("mv .openclaw aside && cp -a aside .openclaw");
        work();
        self.run("rm -rf .openclaw && mv aside .openclaw");
    }

    fn assert_has_alpha(&self, with_cron_job: bool) {
        let workspace = self.home.join(".openclaw/workspace-alpha");
        assert!(self.run("openclaw agents list --json").contains(workspace.to_str().unwrap()));
        let sessions = self.run("openclaw sessions --agent alpha --json");
        assert!(sessions.contains("kept-one") && !sessions.contains("pruned-one"), "{sessions}");
        if with_cron_job {
            let _gateway = self.gateway();
            assert!(self.run("openclaw cron list --all --json").contains("nightly"));
        }
    }
}

fn move_an_agent(release: &'static str) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/openclaw_model.py");
    let mut model = Running::start(Command::new("python3").arg(script).stdout(Stdio::piped()));
    let port = BufReader::new(model.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let (source, target) = (Install::new(release, &port), Install::new(release, &port));

    source.run("openclaw agents add alpha --non-interactive --workspace ~/.openclaw/workspace-alpha");
    source.run("openclaw agent --local --agent alpha --session-id pruned-one -m zebracrossing");
    source.run("openclaw agent --local --agent alpha --session-id kept-one -m giraffeneck");
    source.run("echo sk-PLANTED-123456 | openclaw models auth --agent alpha paste-api-key --provider openai");
    let gateway = source.gateway();
    source.run("openclaw cron add --name nightly --cron '0 3 1 1 *' --agent alpha --session isolated --message go --no-deliver");
    let clean = unpacked(&export(&source.home, &["--exclude-credentials"]).0);
    assert_eq!(holding(clean.path(), "PLANTED"), NONE);
    assert_ne!(holding(clean.path(), "zebracrossing"), NONE);
    let (bundle, _) = export(&source.home, &["--agents", "alpha", "--session-limit", "1"]);
    let content = unpacked(&bundle);
    assert_eq!([holding(content.path(), "PRIVATE KEY"), holding(content.path(), "zebracrossing")], [NONE; 2]);
    assert_ne!(holding(content.path(), "sk-PLANTED"), NONE);
    let refused = source.home.run(&["openclaw", "import", &bundle, "--full", "--overwrite"]);
    assert!(String::from_utf8_lossy(&refused.stderr).contains("openclaw gateway stop"), "{refused:?}");
    drop(gateway);

    target.run("openclaw agent --local --agent main -m hello");
    let root = target.home.join(".openclaw");
    let before = tree(&root);
    let cases = [(&[][..], false), (&["--include-state", "--overwrite"], true)];
    for (flags, with_cron_job) in cases {
        let said = target.home.succeed(&[&["openclaw", "import", &bundle], flags].concat());
        assert_eq!(holding(&root, "sk-PLANTED"), NONE);
        target.on_a_copy(|| {
            target.run(said.lines().find(|line| line.contains("openclaw agents add")).unwrap());
            target.assert_has_alpha(with_cron_job);
            assert!(target.run("openclaw agent --local --agent alpha --session-id kept-one -m again").contains("done"));
            assert!(target.run("openclaw sessions --agent main --json").contains("agent:main:main"));
        });
        target.home.succeed(&["openclaw", "rollback", restore_point(&said)]);
        assert!(tree(&root) == before, "{flags:?} did not roll back");
    }

    // The config comes along this time, and with it the source's port.
    let empty = Install { port: source.port, ..Install::new(release, &port) };
    empty.run("rm -r .openclaw");
    empty.home.succeed(&["openclaw", "import", &bundle, "--full"]);
    empty.assert_has_alpha(true);
}

#[test]
#[ignore = "needs Node 24 and OpenClaw from npm"]
fn real_openclaw_2026_9_6() {
    move_an_agent("2026.9.6");
}

#[test]
#[ignore = "needs Node 24 and OpenClaw from npm"]
fn real_openclaw_2026_6_11() {
    move_an_agent("2026.6.11");
}
