//! `respool mcp`, spoken to directly and by the MCP Inspector.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::home::stdout_of;
use crate::reopen_desk::Desk;
use crate::session::{Session, assert_has};

/// A session that wrote a long file and deleted it, and overwrote another. Gives the long content.
fn accident(desk: &Desk) -> String {
    let (mut session, long) = (Session::new("a1", &desk.folder("kiln")), "glazé\n".repeat(9000));
    session.write("long.txt", &long);
    session.write("notes.txt", "first\n");
    session.bash("rm long.txt; echo second > notes.txt", "");
    session.save(&desk.home);
    long
}

#[test]
fn an_agent_can_undo_its_accident() {
    let desk = Desk::new();
    let long = accident(&desk);
    let mut server = desk.respool(&["mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) = (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    let mut call = |name: &str, arguments: Value| {
        let parameters = json!({"name": name, "arguments": arguments, "_meta": meta});
        writeln!(input, "{}", json!({"jsonrpc": "2.0", "id": 0, "method": "tools/call", "params": parameters}))
            .unwrap();
        let reply: Value = serde_json::from_str(&output.next().unwrap().unwrap()).unwrap();
        let text = reply["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{reply}")).to_owned();
        if reply["result"]["isError"] == true { Err(text) } else { Ok(text) }
    };
    let changes = call("list_changes", json!({"session": "a1"})).unwrap();
    let change: Value = serde_json::from_str(changes.lines().find(|line| line.contains("notes.txt")).unwrap()).unwrap();
    let earlier = call("get_file", json!({"path": change["path"], "before": change["step"]})).unwrap();
    assert_eq!(earlier.split_once('\n').unwrap().1, "first\n");

    let (mut whole, mut offset) = (String::new(), json!(0));
    while !offset.is_null() {
        let reply = call("get_file", json!({"path": "long.txt", "offset": offset})).unwrap();
        let (about, piece) = reply.split_once('\n').unwrap();
        assert!(piece.len() < long.len());
        whole += piece;
        offset = serde_json::from_str::<Value>(about).unwrap()["next_offset"].take();
    }
    assert!(whole == long);
    assert_has(call("rescue", json!({"top": -1})).unwrap_err(), "wrong arguments");
    assert_has(call("get_file", json!({"path": "nothing.txt"})).unwrap_err(), "nothing.txt");
    drop(input);
    assert!(server.wait().unwrap().success());
}

#[test]
#[ignore = "needs mcp-inspector"]
fn the_inspector_lists_and_calls_every_tool_in_both_eras() {
    let desk = Desk::new();
    accident(&desk);
    for era in ["legacy", "modern"] {
        let inspect = |arguments: &str| {
            let mut inspector = desk.program("mcp-inspector");
            inspector.args(["--cli", env!("CARGO_BIN_EXE_respool"), "mcp", "--format", "json", "--protocol-era", era]);
            serde_json::from_str::<Value>(&stdout_of(inspector.args(arguments.split(' ')))).unwrap()["result"].take()
        };
        let listed = inspect("--method tools/list");
        let tools = [
            ("rescue", false, "top=1 terminal=print", "claude --resume a1"),
            ("list_sessions", true, "top=1", "Fire the kiln"),
            ("cmux_rescue", false, "dry_run=true", "Would open 1 window in cmux"),
            ("claude_session_restore", false, "action=new-plan", "restore-all.json"),
            ("list_changes", true, "session=a1", "notes.txt"),
            ("get_file", true, "path=notes.txt", "\nsecond\n"),
        ];
        for (index, (name, is_read_only, arguments, expected)) in tools.into_iter().enumerate() {
            let tool = &listed["tools"][index];
            assert_eq!((&tool["name"], &tool["annotations"]["readOnlyHint"]), (&json!(name), &json!(is_read_only)));
            let result = inspect(&format!("--method tools/call --tool-name {name} --tool-arg {arguments}"));
            assert_has(result["content"][0]["text"].as_str().unwrap(), expected);
        }
    }
}
