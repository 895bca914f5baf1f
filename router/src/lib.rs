//! HTTP, WebSocket, tokens, fan-out and the web page.
