"""HTTP and the WebSocket: who may call, and how calls reach their sessions."""
