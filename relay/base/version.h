#pragma once

#define RELAY_VERSION "0.2.0"
