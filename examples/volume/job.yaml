# Simulated mornings. Make them with: foldcast simulate --recipe volume --out examples/volume
name: example-volume
recipe: volume
simulated: true
data: train.csv
labels: labels.csv
schedule:
  retrain: "0 20 * * 1-5"
  predict: "1 14 * * 1-5"
  timezone: America/New_York
