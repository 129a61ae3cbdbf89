"""Where a study's runs execute: in local processes, on a GPU, on Ray, or under torchrun."""
