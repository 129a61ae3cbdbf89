"""Finding out why a model does badly: probes take measurements, and rules interpret them."""
