# RAGE's figure 9: training and validation loss by epoch.
measure: [losses]
methods: [RAGE, RAGE-paper]
datasets:
  - {name: Mutagenicity, data: {name: Mutagenicity}}
