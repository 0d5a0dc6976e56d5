"""Uploads, imports, exports, archives and erasure."""
