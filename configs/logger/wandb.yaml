mode: offline # online sends each job's run as it finishes
project: crossres
entity: null
