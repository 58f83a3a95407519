name: MUTAG
kind: tu
