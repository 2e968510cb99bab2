-- Every change to a session, each atomic and on the store's own clock.
-- followspot:lease:ID  hash of token, owner, leased_until, version and numbered_until;
--                      outlives the data
-- followspot:data:ID   the session's bytes
-- followspot:sessions  ids, scored by when they expire
local action, lease_ms, keep_ms, remembered_ms = ARGV[1], ARGV[2] + 0, ARGV[3] + 0, ARGV[4] + 0
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local index = 'followspot:sessions'

local function lease_key(id) return 'followspot:lease:' .. id end
local function data_key(id) return 'followspot:data:' .. id end

local function extend(id, keep)
  redis.call('HSET', lease_key(id), 'leased_until', now + lease_ms)
  redis.call('PEXPIRE', lease_key(id), keep + remembered_ms)
  redis.call('ZADD', index, now + keep, id)
  return redis.call('PEXPIRE', data_key(id), keep)
end

local function holds(id, token, replica)
  local lease = redis.call('HMGET', lease_key(id), 'token', 'owner')
  return lease[1] == token and lease[2] == replica
end

local actions = {}

function actions.create(id, replica, data, max_sessions)
  redis.call('ZREMRANGEBYSCORE', index, '-inf', now)
  if redis.call('ZCARD', index) >= max_sessions + 0 then return 0 end
  redis.call('HSET', lease_key(id), 'token', 1, 'owner', replica, 'version', 0)
  redis.call('SET', data_key(id), data)
  return extend(id, keep_ms)
end

function actions.acquire(id, replica, force)
  local owner, leased_until = unpack(redis.call('HMGET', lease_key(id), 'owner', 'leased_until'))
  if not owner then return {'missing'} end
  local left_ms = redis.call('PTTL', data_key(id))
  if left_ms < 0 then return {'expired'} end
  if owner ~= '' and owner ~= replica and leased_until + 0 > now and force == '0' then
    return {'held', owner}
  end
  redis.call('HSET', lease_key(id), 'owner', replica, 'version', 0)
  extend(id, math.max(left_ms, lease_ms))
  local token = redis.call('HINCRBY', lease_key(id), 'token', 1)
  local numbered_until = redis.call('HGET', lease_key(id), 'numbered_until') or 0
  return {'granted', token, redis.call('GET', data_key(id)), owner, numbered_until}
end

function actions.save(id, token, replica, version, data, release)
  if not holds(id, token, replica) then return 0 end
  if version + 0 > redis.call('HGET', lease_key(id), 'version') + 0 then
    redis.call('SET', data_key(id), data)
    redis.call('HSET', lease_key(id), 'version', version, 'owner', release == '1' and '' or replica)
    extend(id, keep_ms)
  end
  return 1
end

function actions.note_numbering(id, token, replica, next_frame)
  if not holds(id, token, replica) then return 0 end
  redis.call('HSET', lease_key(id), 'numbered_until', next_frame)
  return 1
end

function actions.delete(id, token, replica)
  if not holds(id, token, replica) then return 0 end
  redis.call('DEL', lease_key(id), data_key(id))
  redis.call('ZREM', index, id)
  return 1
end

function actions.list()
  return redis.call('ZRANGEBYSCORE', index, now + 1, '+inf')
end

-- Read from ARGV in place: thousands of leases would overflow `unpack`.
function actions.renew()
  local renewals = {}
  for at = 5, #ARGV, 3 do
    local held = holds(ARGV[at], ARGV[at + 1], ARGV[at + 2])
    renewals[#renewals + 1] = held and 2 - extend(ARGV[at], keep_ms) or 0
  end
  return renewals
end

return actions[action](unpack(ARGV, 5, 10))
