//! `respool mcp`: the protocol's side of the server. The tools are in `mcp_tools`.

use std::sync::Arc;

use anyhow::Result;
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

use super::environment::Environment;
use super::mcp_tools::{self, Offered};

/// Clients cut a reply at about 25,000 tokens, and say nothing of it.
const REPLY_BYTES: usize = 48 << 10;

struct Server {
    environment: Arc<Environment>,
    tools: Vec<Offered>,
}

pub fn run(environment: &Environment) -> Result<()> {
    let server = Server { environment: Arc::new(environment.clone()), tools: mcp_tools::all() };
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().thread_stack_size(respool_sandbox::STACK_BYTES).build()?.block_on(async {
        match server.serve(rmcp::transport::stdio()).await {
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            started => Ok(started?.waiting().await.map(drop)?),
        }
    })
}

fn bounded(mut text: String) -> String {
    if text.len() > REPLY_BYTES {
        let kept = &text[..text.floor_char_boundary(REPLY_BYTES)];
        let end = kept.rfind('\n').unwrap_or(kept.len());
        let notice = format!("\n[{} more bytes were cut; ask for less.]", text.len() - end);
        text.replace_range(end.., &notice);
    }
    text
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("respool", env!("CARGO_PKG_VERSION")))
            .with_instructions(
                "Reopens Claude Code sessions, and gets lost files back from their transcripts. After deleting or \
                 overwriting a file by accident, call list_changes, then get_file.",
            )
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.tools.iter().map(|offered| offered.tool.clone()).collect();
        Ok(ListToolsResult::with_all_items(tools).with_ttl_ms(0).with_cache_scope(CacheScope::Private))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let offered = self.tools.iter().find(|offered| offered.tool.name == request.name);
        let unknown = || ErrorData::invalid_params(format!("there is no tool named {}", request.name), None);
        let (call, environment) = (offered.ok_or_else(unknown)?.call, self.environment.clone());
        let arguments = request.arguments.unwrap_or_default();
        let work = move || {
            let mut out = Vec::new();
            let result = call(&environment, arguments, &mut out);
            let text = String::from_utf8_lossy(&out);
            match result {
                Ok(()) => CallToolResult::success(vec![ContentBlock::text(bounded(text.into()))]),
                Err(error) => CallToolResult::error(vec![ContentBlock::text(bounded(format!("{error:#}\n{text}")))]),
            }
        };
        let finished = tokio::task::spawn_blocking(work).await;
        finished.map(Into::into).map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_reply_is_cut_between_lines_and_says_so() {
        let reply = bounded("ééé\n".repeat(REPLY_BYTES));
        assert!(reply.len() < REPLY_BYTES + 100 && reply.contains("ééé\n[") && reply.ends_with("ask for less.]"));
    }
}
