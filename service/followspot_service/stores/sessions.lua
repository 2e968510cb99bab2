-- Every change to a session, each atomic and on the store's own clock.
-- followspot:lease:ID  hash of token, owner, leased_until, version, numbered_until and deleted;
--                      outlives the data
-- followspot:data:ID   the session's record; in format 1, the whole session
-- followspot:parts:ID  hash of its parts
-- followspot:watch:W   the id of the session whose watch id is W
-- followspot:sessions  ids, scored by when they expire
local action, lease_ms, keep_ms, remembered_ms = ARGV[1], ARGV[2] + 0, ARGV[3] + 0, ARGV[4] + 0
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local index = 'followspot:sessions'
local LOST, KEPT, NEEDS_SAVE = 0, 1, 2

local function lease_key(id) return 'followspot:lease:' .. id end
local function data_key(id) return 'followspot:data:' .. id end
local function parts_key(id) return 'followspot:parts:' .. id end
local function watch_key(watch_id) return 'followspot:watch:' .. watch_id end

local function extend(id, keep)
  redis.call('HSET', lease_key(id), 'leased_until', now + lease_ms)
  redis.call('PEXPIRE', lease_key(id), keep + remembered_ms)
  redis.call('SET', watch_key(redis.sha1hex('watch:' .. id)), id, 'PX', keep + remembered_ms)
  redis.call('ZADD', index, now + keep, id)
  redis.call('PEXPIRE', parts_key(id), keep)
  return redis.call('PEXPIRE', data_key(id), keep) == 1 and KEPT or NEEDS_SAVE
end

local function holds(id, token, replica)
  local stored, owner = unpack(redis.call('HMGET', lease_key(id), 'token', 'owner'))
  if stored and stored + 0 >= token + 0 then return stored == token and owner == replica end
  -- We gave out this token and have forgotten it, so whatever data is here is out of date.
  redis.call('DEL', data_key(id), parts_key(id))
  redis.call('HSET', lease_key(id), 'token', token, 'owner', replica, 'version', 0)
  extend(id, lease_ms)
  return true
end

-- ARGV has the record at `at`, and then each part's name and bytes, empty if it is unchanged.
-- It is read in place, as thousands of arguments would overflow `unpack`.
local function write(id, at)
  redis.call('SET', data_key(id), ARGV[at])
  local named = {}
  for name = at + 1, #ARGV, 2 do
    named[ARGV[name]] = true
    if ARGV[name + 1] ~= '' then redis.call('HSET', parts_key(id), ARGV[name], ARGV[name + 1]) end
  end
  for _, name in ipairs(redis.call('HKEYS', parts_key(id))) do
    if not named[name] then redis.call('HDEL', parts_key(id), name) end
  end
end

local function has_unchanged_parts(id, at, version, base_version)
  for name = at + 1, #ARGV, 2 do
    if ARGV[name + 1] == '' then
      if version < base_version or redis.call('HEXISTS', parts_key(id), ARGV[name]) == 0 then
        return false
      end
    end
  end
  return true
end

local actions = {}

function actions.count()
  return redis.call('ZCOUNT', index, now + 1, '+inf')
end

function actions.create(id, replica, max_sessions)
  if actions.count() >= max_sessions + 0 then return 0 end
  write(id, 8)
  redis.call('HSET', lease_key(id), 'token', 1, 'owner', replica, 'version', 0)
  redis.call('ZREMRANGEBYSCORE', index, '-inf', now)
  return extend(id, keep_ms)
end

function actions.owner(id)
  local owner, leased_until, deleted =
    unpack(redis.call('HMGET', lease_key(id), 'owner', 'leased_until', 'deleted'))
  if not owner or deleted then return {'missing'} end
  if owner ~= '' and leased_until + 0 > now then return {'held', owner} end
  return {redis.call('EXISTS', data_key(id)) == 1 and 'free' or 'expired'}
end

function actions.watched(watch_id)
  return redis.call('GET', watch_key(watch_id))
end

function actions.acquire(id, replica, force)
  local found = actions.owner(id)
  if found[1] == 'missing' or (found[1] == 'held' and found[2] ~= replica and force == '0') then
    return found
  end
  local owner, numbered_until = unpack(redis.call('HMGET', lease_key(id), 'owner', 'numbered_until'))
  local left_ms = redis.call('PTTL', data_key(id))
  if left_ms < 0 then return {'expired'} end
  redis.call('HSET', lease_key(id), 'owner', replica, 'version', 0)
  extend(id, math.max(left_ms, lease_ms))
  local size = redis.call('STRLEN', data_key(id))
  for _, name in ipairs(redis.call('HKEYS', parts_key(id))) do
    size = size + redis.call('HSTRLEN', parts_key(id), name)
  end
  return {'granted', redis.call('HINCRBY', lease_key(id), 'token', 1), size, owner, numbered_until or 0}
end

function actions.read(id, token, replica)
  if not holds(id, token, replica) then return {} end
  return {redis.call('GET', data_key(id)), redis.call('HGETALL', parts_key(id))}
end

function actions.abandon(id, token, replica)
  if holds(id, token, replica) then redis.call('HSET', lease_key(id), 'leased_until', 0) end
end

function actions.save(id, token, replica, version, base_version, release)
  if not holds(id, token, replica) then return LOST end
  local stored_version = redis.call('HGET', lease_key(id), 'version') + 0
  if version + 0 <= stored_version then return KEPT end
  if not has_unchanged_parts(id, 11, stored_version, base_version + 0) then return NEEDS_SAVE end
  write(id, 11)
  redis.call('HSET', lease_key(id), 'version', version, 'owner', release == '1' and '' or replica)
  return extend(id, keep_ms)
end

function actions.note_numbering(id, token, replica, next_frame)
  if not holds(id, token, replica) then return 0 end
  redis.call('HSET', lease_key(id), 'numbered_until', next_frame)
  return 1
end

function actions.delete(id, token, replica)
  if not holds(id, token, replica) then return 0 end
  redis.call('DEL', data_key(id), parts_key(id))
  redis.call('HSET', lease_key(id), 'owner', '', 'deleted', 1)
  redis.call('PEXPIRE', lease_key(id), keep_ms)
  redis.call('ZREM', index, id)
  return 1
end

function actions.list()
  return redis.call('ZRANGEBYSCORE', index, now + 1, '+inf')
end

function actions.renew()
  local renewals = {}
  for at = 5, #ARGV, 3 do
    local held = holds(ARGV[at], ARGV[at + 1], ARGV[at + 2])
    renewals[#renewals + 1] = held and extend(ARGV[at], keep_ms) or LOST
  end
  return renewals
end

function actions.leave_body(key, body)
  redis.call('SET', key, body, 'PX', keep_ms)
end

-- Past `maxmemory`, the store refuses a script only if its first write could take more memory.
-- So a full store refuses new sessions, and this first write lets the running ones go on.
if action ~= 'create' then redis.call('DEL', 'followspot:nothing') end
return actions[action](unpack(ARGV, 5, 10))
