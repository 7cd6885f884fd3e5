-- For wrk: the mix of requests that tests/shop/load sends.
local sent = 0

function request()
  sent = sent + 1
  if sent % 4 == 0 then
    return wrk.format("POST", "/login", nil, '{"user":"user-' .. sent .. '@example.com","agent":"load"}')
  elseif sent % 4 == 1 then
    return wrk.format("POST", "/order", nil, '{"token":"tok-' .. sent .. '","items":[1,2,3],"note":"none"}')
  end
  return wrk.format("GET", "/product/" .. math.random(5000))
end

function done(summary, latency)
  print(string.format("figures %f %d", summary.requests / summary.duration * 1e6, latency:percentile(99)))
end
