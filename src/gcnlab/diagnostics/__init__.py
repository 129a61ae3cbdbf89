"""LayerHooks on any module, and the rules that turn their readings into findings."""
