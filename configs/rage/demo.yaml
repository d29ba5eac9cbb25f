# Generated trees, half of them with a planted ring. No download.
data:
  name: demo
trainer:
  max_epochs: 20
model:
  refit_epochs: 3
