PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
# Jobs that run side by side, sharing the cores.
JOBS ?= 2
# Further overrides, as in: make reproduce-table1 ARGS='seed=0 model=gcn'
ARGS ?=

BIN := .venv/bin
READY := .venv/installed
PEERS := .venv/peers
QM9 := .venv/qm9
RUN := $(BIN)/crossres run hydra/launcher=joblib hydra.launcher.n_jobs=$(JOBS) hydra.launcher.batch_size=1
TUNE := $(RUN) experiment=cliques_tuning 'seed=[0,1]' model.hidden_channels=32
LANCZOS := $(RUN) experiment=table1_tuning model=lanczos protocol=high protocol.infer=high trainer.lr=0.01 output_dir=outputs/lanczos
RIVALS := lanczos,gat,bernnet,pushnet,arma,ufgnet,sage,chebnet,gin

.DEFAULT_GOAL := help
.NOTPARALLEL:
.PHONY: help install test demo benchmark benchmark-surfaces reproduce estimate reproduce-table1 reproduce-table1-tuning reproduce-table1-extras \
	reproduce-ablation reproduce-cliques reproduce-cliques-tuning reproduce-ladders reproduce-rna reproduce-qm9 reproduce-beads demo-shapes update-docs

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z%0-9-]+:.*## / { printf "  %-26s%s\n", $$1, $$2 }' $(MAKEFILE_LIST)

install: $(READY) ## Create .venv, with pinned versions

$(READY): pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev,kernels]'
	@# With src on the path, a script beside a clone named crossres cannot take the clone for the package.
	echo '$(CURDIR)/src' > "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/crossres-src.pth"
	touch $@

test: $(READY) ## Lint, check types and run the tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses=$(JOBS) --dist=worksteal

demo: $(READY) ## Table 1's protocol on the bundled molecules
	$(RUN) experiment=demo $(ARGS)

demo-shapes: $(READY) ## Train coarse and label fine, on generated meshes
	$(RUN) experiment=shapes $(ARGS)

reproduce-table1: $(READY) ## Table 1: QM7, all models and controls, 23 seeds
	$(RUN) experiment=table1 $(ARGS)

reproduce-table1-tuning: $(READY) ## A search over each row's learning rate and epochs, and what holds Lanczos back
	$(RUN) experiment=table1_tuning $(ARGS)
	$(LANCZOS) trainer.max_epochs=256 $(ARGS)
	$(LANCZOS) trainer.max_epochs=64 trainer.optimizer=muon $(ARGS)
	$(LANCZOS) trainer.max_epochs=64 model.readout=sum $(ARGS)

reproduce-table1-extras: $(READY) ## Its rows with fewer seeds: the large LTF-Sharp, FGSD, the 2026 models
	$(RUN) experiment=table1 model=ltf_sharp_large 'seed=[0,1,2]' $(ARGS)
	$(RUN) experiment=table1 model=fgsd,fgsd_sharp,fgsd_sharp_counts 'seed=[0,1,2]' $(ARGS)
	$(RUN) experiment=table1 model=mpnn_res,mpnn_exp,gin 'seed=[0,1,2,3,4]' $(ARGS)

reproduce-ablation: $(READY) ## Why LTF-Sharp works, and two other inference protocols
	$(RUN) experiment=ablation $(ARGS)
	$(RUN) experiment=ablation model=ltf_sharp,ltf_res,gcn protocol=low,coarsen_first,merge_heavy $(ARGS)
	$(BIN)/python scripts/plot_spectra.py outputs/ablation/figures/spectra.png

reproduce-cliques-tuning: $(READY) ## The search that chose the cliques' settings
	$(TUNE) model=gcn,$(RIVALS) model.dropout=0.3,0.5 $(ARGS)
	$(TUNE) model=resolvnet model.dropout=0.5 trainer.weight_decay=5e-4 model.scale=0.01,0.1 model.shift=0.15,0.25 $(ARGS)
	$(TUNE) model=resolvnet model.dropout=0.5 trainer.weight_decay=5e-4 model.scale=0.001,0.01 model.shift=0.15 \
		experiment.k=1,2,3,4,5 $(ARGS)

reproduce-cliques: $(READY) ## Figure 12 (100 runs of ResolvNet and GCN, 20 of the others), and the test without retraining
	$(RUN) experiment=cliques model=resolvnet,gcn $(ARGS)
	$(RUN) experiment=cliques model=$(RIVALS) 'seed=[0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19]' $(ARGS)
	$(RUN) experiment=cliques_transfer $(ARGS)

reproduce-ladders: $(READY) ## Cora-ML and PROTEINS, trained fine and coarse, and tested at every level
	$(RUN) experiment=ladder data=cora 'coarsening.keep=[0.5,0.2,0.1]' protocol.train=high,0.2 \
		model.dropout=0.5 model.head=none trainer.optimizer=adam trainer.lr=0.05 trainer.weight_decay=5e-4 \
		trainer.max_epochs=150 output_dir=outputs/ladder-cora $(ARGS)
	$(RUN) experiment=ladder data=proteins data.folds=10 'coarsening.keep=[0.5,0.2]' protocol.train=high,0.2 \
		trainer.max_epochs=30 output_dir=outputs/ladder-proteins $(ARGS)

reproduce-rna: $(READY) ## RNA surfaces: trained on a twentieth of their vertices, the controls, and in stages
	$(BIN)/crossres run experiment=rna 'coarsening.keep=[0.2,0.02]' $(ARGS)
	$(BIN)/crossres run -m experiment=rna 'coarsening.keep=[0.2,0.02]' model=ltf_surface_small,gcn_surface,sage_surface seed=0 $(ARGS)
	$(BIN)/crossres run experiment=rna coarsening=sum seed=0 $(ARGS)
	$(BIN)/crossres run experiment=rna_staged 'coarsening.keep=[0.02]' $(ARGS)

reproduce-qm9: $(QM9) ## QM9 without hydrogens' positions: U0, its learning curve, the gap, SchNet, and larger molecules
	$(BIN)/crossres run experiment=qm9 $(ARGS)
	$(RUN) -m experiment=qm9 data.train_size=1000,10000 data.val_size=500 trainer.batch_size=64 trainer.max_epochs=60 $(ARGS)
	$(BIN)/crossres run experiment=qm9 data.target=gap trainer.max_epochs=8 $(ARGS)
	$(BIN)/crossres run experiment=qm9 trainer.max_epochs=16 $(ARGS)
	$(BIN)/crossres run --config-dir docs/examples experiment=qm9 model=schnet_qm9 protocol=high $(ARGS)
	$(BIN)/python scripts/measure_sizes.py

reproduce-beads: $(READY) ## QM7 from all atoms down to beads: one checkpoint, specialists, GCN and LTF-Res
	$(BIN)/crossres run experiment=beads $(ARGS)
	$(RUN) -m experiment=beads model=ltf_sharp_beads 'protocol.train=[high,low,0.7,0.5],high,low,0.7,0.5' $(ARGS)
	$(RUN) -m experiment=beads model=gcn,ltf_res trainer.max_epochs=200 $(ARGS)

reproduce-%: $(READY) ## One of deflection, sbm, torus, theory, fgsd
	$(RUN) experiment=$* $(ARGS)

estimate:
	@echo "Expect about 13 hours on 2 cores, 6 of them for the cliques. If stopped, it carries on where it was."

reproduce: estimate $(addprefix reproduce-,table1-tuning table1 table1-extras ablation deflection sbm torus theory fgsd ladders rna qm9 beads cliques-tuning cliques) ## Every table and figure

update-docs: $(READY) ## Copy finished runs from outputs/ to docs/results, and rewrite the pages' tables
	$(BIN)/python scripts/update_docs.py $(ARGS)

benchmark: $(addprefix benchmark-,training cliques coarsening fgsd filters scaling commands) ## Time everything, for docs/performance.md

benchmark-%: $(PEERS) ## One of training, cliques, coarsening, fgsd, filters, scaling, commands
	$(BIN)/python scripts/benchmark_$*.py
	$(BIN)/python scripts/update_docs.py --pages-only

benchmark-surfaces: $(PEERS) ## Against DiffusionNet, about 3 hours: make benchmark-surfaces CLONE=path/to/diffusion-net
	$(BIN)/python scripts/benchmark_surfaces.py $(CLONE) $(ARGS)
	$(BIN)/python scripts/update_docs.py --pages-only

$(QM9): $(READY)
	$(BIN)/pip install --constraint constraints.txt --editable '.[qm9]'
	touch $@

$(PEERS): $(READY)
	$(BIN)/pip install --constraint constraints.txt pyamg==5.4.1 pymetis==2025.2.2 pygsp==0.6.1 torch-sla==0.4.0 cholespy==2.2.0 \
		potpourri3d==1.4.0 fast-simplification==0.2.0
	$(BIN)/pip install --no-deps karateclub==1.3.3 # it pins old versions that its FGSD does not need
	touch $@
