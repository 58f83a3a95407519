name: DD
kind: tu
