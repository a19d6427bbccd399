-- Redis's clock, in microseconds. TIME moves during a script, so it is read once.
local function read_clock()
  local time = redis.call("TIME")
  return time[1] * 1000000 + time[2]
end
