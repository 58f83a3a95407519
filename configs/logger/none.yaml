mode: disabled
