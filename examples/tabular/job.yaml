# Simulated requests for quotes. Make them with: foldcast simulate --recipe tabular --out examples/tabular
name: example-tabular
recipe: tabular
simulated: true
data: train.csv
target: traded
categorical: [client]
schedule:
  retrain: "0 2 * * *"
  predict: "0 * * * *"
