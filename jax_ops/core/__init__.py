"""Dtypes, promotion, layouts, views and the registry of ops. Nothing here runs a kernel."""
