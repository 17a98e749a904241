//! The host's side: starting confined processes, talking to them, and ending them.

use std::io::{self, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread::ThreadId;
use std::time::Instant;

use bytes::Bytes;
use nix::sys::signal::{SIGKILL, killpg};
use nix::unistd::Pid;
use tempfile::NamedTempFile;

use super::Settings;
use super::launch::{Policy, Stage};
use super::locate::{Installed, locate};
use crate::script::{Filter, Message, Next, Program, Runner, SandboxId, Script};
use crate::vfs::MAX_FILE_BYTES;

const PYTHON_SHIM: &str = include_str!("shim.py");
const NODE_SHIM: &str = include_str!("shim.js");
/// A server's own processor time counts toward its limit, so it is replaced now and then.
const SCRIPTS_PER_SERVER: usize = 1000;

/// A [`Runner`] that confines every program. It can be shared between threads.
pub struct Jail {
    settings: Settings,
    installed: [OnceLock<Result<Installed, String>>; 5],
    canary: OnceLock<Result<NamedTempFile, String>>,
    /// Why there is no sandbox, once that has been found.
    unavailable: OnceLock<String>,
    /// Idle Python processes. One dies with the thread that started it.
    servers: Mutex<Vec<(ThreadId, Process)>>,
    python_cannot_serve: AtomicBool,
}

/// One end of a socket, which gives up at a deadline.
struct Channel {
    socket: UnixStream,
    deadline: Instant,
}

impl Channel {
    fn time_left(&self) -> io::Result<Option<std::time::Duration>> {
        self.deadline
            .checked_duration_since(Instant::now())
            .filter(|left| !left.is_zero())
            .map(Some)
            .ok_or(io::ErrorKind::TimedOut.into())
    }
}

impl Read for Channel {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.socket.set_read_timeout(self.time_left()?)?;
        self.socket.read(buffer)
    }
}

impl Write for Channel {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.socket.set_write_timeout(self.time_left()?)?;
        self.socket.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Process {
    child: Child,
    channel: BufReader<Channel>,
    is_confined: bool,
    is_server: bool,
    scripts_run: usize,
    /// Whose script it has run. Only that sandbox's next script may share the interpreter.
    used_by: Option<SandboxId>,
}

impl Process {
    fn receive(&mut self) -> io::Result<Message> {
        Message::read_from(&mut self.channel)
    }

    fn send(&mut self, message: &Message) -> io::Result<()> {
        message.write_to(self.channel.get_mut())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Until it has been waited for, its id cannot have passed to another process.
        if let Ok(None) = self.child.try_wait() {
            let _ = killpg(Pid::from_raw(self.child.id().cast_signed()), SIGKILL);
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}

fn describe(error: io::Error) -> String {
    match error.kind() {
        io::ErrorKind::TimedOut | io::ErrorKind::WouldBlock => "it passed its time limit".into(),
        _ => "it ended early, or passed a limit of processor time, memory or output".into(),
    }
}

impl Jail {
    /// Starts nothing until a script is run.
    pub fn new(settings: Settings) -> Jail {
        let (installed, canary, unavailable, servers, python_cannot_serve) = Default::default();
        Jail { settings, installed, canary, unavailable, servers, python_cannot_serve }
    }

    fn start(
        &self,
        program: Program,
        arguments: &[&str],
        environment: &[(&str, &str)],
        is_server: bool,
    ) -> Result<Process, String> {
        let installed =
            self.installed[program as usize].get_or_init(|| locate(program, &self.settings.search_path)).as_ref()?;
        let canary = self
            .canary
            .get_or_init(|| NamedTempFile::new().map_err(|error| format!("no canary file can be made: {error}")))
            .as_ref()?;
        loop {
            let stage = match self.unavailable.get() {
                None => Stage::Confine,
                Some(_) if self.settings.allows_unconfined => Stage::Unconfined,
                Some(reason) => {
                    return Err(format!(
                        "there is no sandbox here ({reason}); --allow-unsandboxed runs simple scripts without one"
                    ));
                }
            };
            let policy = Policy {
                program: installed.path.clone(),
                readable: installed.readable.clone(),
                canary: canary.path().into(),
                processor_seconds: (self.settings.time_limit.as_secs() * 2 / 3).max(1),
                may_fork: is_server,
                may_start_threads: program == Program::Node,
                stage,
            };
            let mut process = self
                .spawn(&policy, arguments, environment)
                .map_err(|error| format!("it cannot be started: {error}"))?;
            match process.receive() {
                Ok(message) if message.verb == "confined" => return Ok(process),
                refusal if stage == Stage::Confine => {
                    self.unavailable.get_or_init(|| refusal.map_or_else(describe, |message| message.subject))
                }
                refusal => return Err(refusal.map_or_else(describe, |message| message.subject)),
            };
        }
    }

    fn spawn(&self, policy: &Policy, arguments: &[&str], environment: &[(&str, &str)]) -> io::Result<Process> {
        let (socket, theirs) = UnixStream::pair()?;
        let mut command = Command::new(&self.settings.launcher);
        command.arg(&self.settings.launcher_argument).arg(serde_json::to_string(policy)?).args(arguments);
        // These reach the launcher too, which is not yet confined, so none may come from a transcript.
        command.env_clear().envs(environment.iter().copied()).current_dir("/").stderr(Stdio::null());
        let child = command.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs)).spawn()?;
        let channel =
            BufReader::with_capacity(1 << 16, Channel { socket, deadline: Instant::now() + self.settings.time_limit });
        Ok(Process {
            child,
            channel,
            is_confined: policy.stage != Stage::Unconfined,
            is_server: policy.may_fork,
            scripts_run: 0,
            used_by: None,
        })
    }

    fn idle_python(&self, script: &Script) -> Option<Process> {
        let mut servers = self.servers.lock().unwrap_or_else(PoisonError::into_inner);
        let at = servers.iter().position(|(thread, _)| *thread == std::thread::current().id())?;
        let mut process = servers.swap_remove(at).1;
        drop(servers);
        process.channel.get_mut().deadline = Instant::now() + self.settings.time_limit;
        if process.used_by.is_some_and(|sandbox| sandbox != script.sandbox) {
            process.send(&Message::new("retire", "", "")).ok()?;
            process.receive().ok().filter(|message| message.verb == "ended")?;
        }
        Some(process)
    }

    fn python(&self) -> Result<Process, String> {
        let environment = [("PYTHONHASHSEED", "0"), ("PYTHONUTF8", "1"), ("LC_ALL", "C")];
        #[cfg(target_os = "linux")]
        if !self.python_cannot_serve.load(Ordering::Relaxed) {
            let filter = hex::encode(super::linux::child_filter());
            let mut server =
                self.start(Program::Python, &["-s", "-S", "-B", "-c", PYTHON_SHIM, &filter], &environment, true)?;
            if server.is_confined && server.receive().is_ok_and(|message| message.verb == "serving") {
                return Ok(server);
            }
        }
        self.python_cannot_serve.store(true, Ordering::Relaxed);
        self.start(Program::Python, &["-s", "-S", "-B", "-c", PYTHON_SHIM], &environment, false)
    }
}

impl Runner for Jail {
    fn converse(&self, script: &Script, answer: &mut dyn FnMut(Message) -> Next) -> Result<(), String> {
        let mut process = match script.program {
            Program::Python => self.idle_python(script).map_or_else(|| self.python(), Ok)?,
            _ => self.start(
                Program::Node,
                &["--experimental-vm-modules", "--no-warnings", "-e", NODE_SHIM],
                &[("OPENSSL_CONF", "/dev/null")],
                false,
            )?,
        };
        if !process.is_confined {
            super::screen::screen(script)?;
        }
        process.channel.get_mut().deadline = Instant::now() + self.settings.time_limit;
        let verb = if process.is_confined { "run" } else { "run-unconfined" };
        process.send(&Message::new(verb, &script.settings, script.source.clone())).map_err(describe)?;
        loop {
            let message = process.receive().map_err(describe)?;
            if message.verb == "ended" {
                return Err(describe(io::ErrorKind::UnexpectedEof.into()));
            }
            match answer(message) {
                Next::Reply(reply) => process.send(&reply).map_err(describe)?,
                Next::Listen => {}
                Next::Done => break,
                Next::Abandon => return Ok(()),
            }
        }
        process.scripts_run += 1;
        if script.program == Program::Python
            && process.scripts_run < SCRIPTS_PER_SERVER
            && let Ok(Message { verb, .. }) = process.receive()
            && (verb == "ready" || verb == "ended" && process.is_server)
        {
            process.used_by = (verb == "ready").then_some(script.sandbox);
            self.servers.lock().unwrap_or_else(PoisonError::into_inner).push((std::thread::current().id(), process));
        }
        Ok(())
    }

    fn filter(&self, filter: &Filter) -> Result<(u8, Bytes), String> {
        let arguments: Vec<&str> = filter.arguments.iter().map(String::as_str).collect();
        let mut process =
            self.start(filter.program, &arguments, &[("LC_ALL", "C.UTF-8"), ("PERL_BADLANG", "0")], false)?;
        let channel = process.channel.get_ref();
        let mut input = Channel { socket: channel.socket.try_clone().map_err(describe)?, deadline: channel.deadline };
        let mut output = Vec::new();
        let read = std::thread::scope(|scope| {
            // A program may stop reading early, which is no error.
            scope.spawn(move || input.write_all(&filter.input).and_then(|()| input.socket.shutdown(Shutdown::Write)));
            let read = process.channel.by_ref().take(MAX_FILE_BYTES as u64).read_to_end(&mut output);
            let _ = process.channel.get_ref().socket.shutdown(Shutdown::Both);
            read.or_else(|error| if error.kind() == io::ErrorKind::ConnectionReset { Ok(0) } else { Err(error) })
        });
        read.map_err(describe)?;
        // It has closed its output, so it is ending, unless it means to linger.
        let status = loop {
            match process.child.try_wait().map_err(describe)? {
                Some(status) => break status,
                None => process
                    .channel
                    .get_ref()
                    .time_left()
                    .map(|_| std::thread::sleep(std::time::Duration::from_micros(100)))
                    .map_err(describe)?,
            }
        };
        let code = status
            .code()
            .filter(|_| output.len() < MAX_FILE_BYTES)
            .ok_or_else(|| describe(io::ErrorKind::UnexpectedEof.into()))?;
        Ok((code as u8, output.into()))
    }
}
