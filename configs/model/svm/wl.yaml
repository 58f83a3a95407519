name: wl
features: grakel
kernel: WeisfeilerLehman
grid: [{ n_iter: 2 }]
