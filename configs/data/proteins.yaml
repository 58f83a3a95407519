name: PROTEINS
kind: tu
