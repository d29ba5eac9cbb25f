# RG-Explainer's tables 1 (pictures) and 2 (explanation AUC), on generated graphs and our own targets.
measure: [explanation, pictures]
methods: [RG-Explainer, RG-Explainer-paper, GNNExplainer, PGExplainer, random]
datasets:
  - {name: BA-Shapes, class_path: NodeDataModule, data: {name: ba_shapes}}
  - {name: BA-Community, class_path: NodeDataModule, data: {name: ba_community}}
  - {name: Tree-Cycles, class_path: NodeDataModule, data: {name: tree_cycles}}
  - {name: Tree-Grid, class_path: NodeDataModule, data: {name: tree_grid}}
  - {name: BA-2motifs, data: {name: ba_2motifs}}
  - {name: Mutagenicity, data: {name: Mutagenicity}}
published:
  explanation_auc:
    RG-Explainer-paper: {BA-Shapes: 0.985, BA-Community: 0.919, Tree-Cycles: 0.787, Tree-Grid: 0.927, BA-2motifs: 0.657, Mutagenicity: 0.873}
    GNNExplainer: {BA-Shapes: 0.742, BA-Community: 0.708, Tree-Cycles: 0.54, Tree-Grid: 0.714, BA-2motifs: 0.499, Mutagenicity: 0.606}
    PGExplainer: {BA-Shapes: 0.999, BA-Community: 0.825, Tree-Cycles: 0.76, Tree-Grid: 0.679, BA-2motifs: 0.133, Mutagenicity: 0.847}
