defaults: [flux, _self_]
rule: sum
