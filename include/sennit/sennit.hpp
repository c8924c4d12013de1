#pragma once

#include "sennit/active.hpp"
#include "sennit/address.hpp"
#include "sennit/address_book.hpp"
#include "sennit/collective.hpp"
#include "sennit/endpoint.hpp"
#include "sennit/gpu.hpp"
#include "sennit/log.hpp"
#include "sennit/operation.hpp"
#include "sennit/remote.hpp"
#include "sennit/settings.hpp"
#include "sennit/snapshot.hpp"
#include "sennit/status.hpp"
