"""Probe geometry, ray sample points and scan conversion."""
