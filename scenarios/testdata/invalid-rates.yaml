duration: 10s
workloads:
  - {type: pod-churn, name: a, rate: {csv: missing.csv}}
  - {type: pod-churn, name: b, rate: {csv: .}}
  - {type: pod-churn, name: c, rate: {cvs: rates.csv}}
  - {type: pod-churn, name: d, rate: {csv: rates.csv, points: []}}
  - {type: pod-churn, name: e, rate: {points: []}}
  - {type: pod-churn, name: f, rate: {points: [[0s], [5, 1], [6s, -1]]}}
  - {type: pod-churn, name: g, rate: {points: [[5s, 1], [1s, 1]]}}
  - {type: pod-churn, name: h, rate: max}
  - {type: pod-churn, name: i, rate: 1e9}
