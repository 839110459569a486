# Simulated sessions. Make them with: foldcast simulate --recipe orderbook --out examples/orderbook
name: example-orderbook
recipe: orderbook
simulated: true
data: train
schedule:
  retrain: "0 18 * * 1-5"
  monitor: "30 17 * * 1-5"
  timezone: Asia/Shanghai
