# Our default RAGE, and the same GNN without an explainer, on five tables. It needs --data_root.
measure: [prediction, explanation, checks]
methods:
  - RAGE
  - name: Plain GNN
    like: GCN
    epochs: 60
    model: {hidden_channels: 64, readout: max_sum, dropout: 0.1, lr: 0.003, patience: 20}
datasets:
  - {name: BBBP, data: {name: BBBP.csv, target: p_np}}
  - {name: ESOL, data: {name: delaney-processed.csv, target: measured log solubility in mols per litre}}
  - name: Tox21
    data:
      name: tox21.csv
      target: [NR-AR, NR-AR-LBD, NR-AhR, NR-Aromatase, NR-ER, NR-ER-LBD, NR-PPAR-gamma, SR-ARE, SR-ATAD5,
        SR-HSE, SR-MMP, SR-p53]
  - {name: Benzene, data: {name: benzene.csv, target: label, split_column: split, truth_smarts: c1ccccc1}}
  - {name: Crippen, data: {name: crippen.csv, target: crippen_logp, split_column: split}}
