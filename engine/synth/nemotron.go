package synth

import "shale/engine/gguf"

// nemotronBlocks is the order of a tiny Nemotron's layers, each of which is Mamba-2, experts or attention alone.
const nemotronBlocks = "ME*E"

const mambaHeadSize = 64

// TinyNemotron has the architecture of Nemotron 3 Super. Its experts have no gate, square a ReLU, and work on a
// narrower projection of the residual stream than their routers read. Every other layer of them has scales.
func TinyNemotron() Spec {
	s := tiny("Tiny nemotron", nemotron)
	s.Layers = 8
	s.valueHeads = 4
	s.keyHeads = 2
	s.latentWidth = 128
	plain := expertLayout{up: gguf.Q4_0, down: gguf.Q8_0, gateless: true}
	scaled := plain
	scaled.scaled = true
	s.layouts = []expertLayout{plain, plain, scaled, scaled}
	return s
}

func nemotronBlock(layer int) byte { return nemotronBlocks[layer%len(nemotronBlocks)] }

func (s Spec) nemotronMetadata(k keys) {
	only := func(block byte, value int64) []int32 {
		return byLayer(s, func(layer int) int32 {
			if nemotronBlock(layer) != block {
				return 0
			}
			return int32(value)
		})
	}
	set(k, "feed_forward_length", only('E', s.ffnWidth))
	set(k, "attention.head_count_kv", only('*', s.kvHeads))
	k.count("ssm.conv_kernel", convKernel)
	k.count("ssm.inner_size", s.valueHeads*mambaHeadSize)
	k.count("ssm.state_size", stateSize)
	k.count("ssm.time_step_rank", s.valueHeads)
	k.count("ssm.group_count", s.keyHeads)
	k.count("moe_latent_size", s.latentWidth)
	set(k, "attention.layer_norm_epsilon", float32(1e-6))
	k.count("expert_shared_feed_forward_length", s.mlpWidth())
	k.routing(gatingSigmoid)
}

func (n *network) nemotronLayer(layer int) {
	n.norms("attn_norm")
	switch nemotronBlock(layer) {
	case 'M':
		n.mamba()
	case '*':
		n.plainAttention()
	case 'E':
		n.router()
		n.selectionBias()
		n.routed(layer, role{gain: 1}, role{gain: 1})
		if n.latentWidth > 0 {
			n.project("ffn_latent_down", n.latentWidth)
			n.matrix("ffn_latent_up", gguf.F32, role{gain: .5, writes: true}, n.latentWidth, n.width)
		}
		n.project("ffn_up_shexp", n.mlpWidth())
		n.writeBack("ffn_down_shexp", n.mlpWidth())
	}
}

func (n *network) mamba() {
	inner := n.valueHeads * mambaHeadSize
	convolved := inner + 2*n.keyHeads*stateSize
	n.project("ssm_in", inner+convolved+n.valueHeads)
	n.filled("ssm_conv1d.weight", 1.0/convKernel, convKernel, convolved)
	n.filled("ssm_conv1d.bias", 0, convolved)
	n.filled("ssm_dt.bias", 0, n.valueHeads)
	n.filled("ssm_a", -1, 1, n.valueHeads)
	n.filled("ssm_d", 1, 1, n.valueHeads)
	n.filled("ssm_norm.weight", 1, inner/n.keyHeads, n.keyHeads)
	n.writeBack("ssm_out", inner)
}
