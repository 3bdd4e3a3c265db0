# Merges the fleet gauges of all monitors in one job, to the figures that a single monitor would give.
# Horizons are weighted by their pairs first, because a summary is the plain mean over horizons.
# The merged names carry no unit; `variable` tells it.
groups:
  - name: forecast-fleet
    rules:
      - record: fleet_horizon:forecast_pairs:merged
        expr: sum by (job, model, variable, window, horizon, lead) (forecast_fleet_horizon_pairs)

      - record: fleet_horizon:forecast_bias:merged
        expr: |
          sum by (job, model, variable, window, horizon, lead) (
            {__name__=~"forecast_fleet_horizon_bias_.+"} * forecast_fleet_horizon_pairs
          ) / fleet_horizon:forecast_pairs:merged

      - record: fleet_horizon:forecast_mae:merged
        expr: |
          sum by (job, model, variable, window, horizon, lead) (
            {__name__=~"forecast_fleet_horizon_mae_.+"} * forecast_fleet_horizon_pairs
          ) / fleet_horizon:forecast_pairs:merged

      - record: fleet_horizon:forecast_rmse:merged
        expr: |
          sqrt(
            sum by (job, model, variable, window, horizon, lead) (
              {__name__=~"forecast_fleet_horizon_mse_.+"} * forecast_fleet_horizon_pairs
            ) / fleet_horizon:forecast_pairs:merged
          )

      - record: fleet_horizon:forecast_accuracy:merged
        expr: |
          sum by (job, model, variable, window, horizon, lead) (
            forecast_fleet_horizon_accuracy * forecast_fleet_horizon_pairs
          ) / fleet_horizon:forecast_pairs:merged

      - record: fleet:forecast_pairs:merged
        expr: sum without (horizon, lead) (fleet_horizon:forecast_pairs:merged)

      - record: fleet:forecast_bias:merged
        expr: avg without (horizon, lead) (fleet_horizon:forecast_bias:merged)

      - record: fleet:forecast_mae:merged
        expr: avg without (horizon, lead) (fleet_horizon:forecast_mae:merged)

      - record: fleet:forecast_rmse:merged
        expr: avg without (horizon, lead) (fleet_horizon:forecast_rmse:merged)

      - record: fleet:forecast_accuracy:merged
        expr: avg without (horizon, lead) (fleet_horizon:forecast_accuracy:merged)

      # Another rule picks its window by this, so any `windows` setting works.
      - record: job:forecast_window_seconds:longest
        expr: topk by (job) (1, max by (job, window) (forecast_window_seconds))
