# Simulated minute bars. Make them with: foldcast simulate --recipe crypto --out examples/crypto
name: example-crypto
recipe: crypto
simulated: true
data: train.parquet
assets: assets.csv
schedule:
  retrain: "0 2 * * *"
  predict: "*/15 * * * *"
  monitor: "30 1 * * *"
