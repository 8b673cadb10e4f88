```yaml
duration: 10s
```
