//! The HTTP server: TLS, routing, negotiation, discovery and OpenAPI.
