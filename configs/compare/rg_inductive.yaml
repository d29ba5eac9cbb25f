# RG-Explainer's figure 2: trained on a share of the instances, and scored on the rest.
measure: [explanation]
methods:
  - {name: RG-Explainer@0.1, model: {train_share: 0.1}}
  - {name: RG-Explainer@0.3, model: {train_share: 0.3}}
  - {name: RG-Explainer@0.5, model: {train_share: 0.5}}
  - {name: RG-Explainer@0.7, model: {train_share: 0.7}}
  - {name: RG-Explainer@0.9, model: {train_share: 0.9}}
  - {name: PGExplainer@0.1, model: {train_share: 0.1}}
  - {name: PGExplainer@0.3, model: {train_share: 0.3}}
  - {name: PGExplainer@0.5, model: {train_share: 0.5}}
  - {name: PGExplainer@0.7, model: {train_share: 0.7}}
  - {name: PGExplainer@0.9, model: {train_share: 0.9}}
datasets:
  - {name: BA-Shapes, class_path: NodeDataModule, data: {name: ba_shapes}}
  - {name: BA-Community, class_path: NodeDataModule, data: {name: ba_community}}
  - {name: Tree-Cycles, class_path: NodeDataModule, data: {name: tree_cycles}}
  - {name: Tree-Grid, class_path: NodeDataModule, data: {name: tree_grid}}
  - {name: BA-2motifs, data: {name: ba_2motifs}}
  - {name: Mutagenicity, data: {name: Mutagenicity}}
