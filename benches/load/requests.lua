-- For wrk: sends one request for each token in a file, round and round.
-- Arguments: the file, the method, and the Connection header.

local requests, last = {}, 0

---@param arguments string[]
function init(arguments)
  for token in io.lines(arguments[1]) do
    local headers = { Host = "shop.test", Cookie = "ropeline_shop=" .. token, Connection = arguments[3] }
    requests[#requests + 1] = wrk.format(arguments[2], nil, headers)
  end
end

function request()
  last = last % #requests + 1
  return requests[last]
end

---@param summary table
---@param latency table
function done(summary, latency)
  local errors = summary.errors.status + summary.errors.connect + summary.errors.write + summary.errors.timeout
  print(string.format("\n%d %d %d %d", summary.requests, summary.duration, latency:percentile(99), errors))
end
