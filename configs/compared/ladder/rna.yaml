defaults: [/compared/ladder/meshes@_global_]
