<?xml version="1.0"?>
<net name="onnx_Frontend_IR" version="11">
	<layers>
		<layer id="0" name="pixels" type="Parameter" version="opset1">
			<data shape="1,32,32,3" element_type="u8" />
			<output>
				<port id="0" precision="U8" names="pixels">
					<dim>1</dim>
					<dim>32</dim>
					<dim>32</dim>
					<dim>3</dim>
				</port>
			</output>
		</layer>
		<layer id="1" name="backbone.cls_token" type="Const" version="opset1">
			<data element_type="f32" shape="1, 1, 64" offset="0" size="256" />
			<output>
				<port id="0" precision="FP32" names="backbone.cls_token">
					<dim>1</dim>
					<dim>1</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="2" name="ShapeOf_70185" type="ShapeOf" version="opset3">
			<data output_type="i64" />
			<input>
				<port id="0" precision="U8">
					<dim>1</dim>
					<dim>32</dim>
					<dim>32</dim>
					<dim>3</dim>
				</port>
			</input>
			<output>
				<port id="1" precision="I64">
					<dim>4</dim>
				</port>
			</output>
		</layer>
		<layer id="3" name="Constant_70186" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="256" size="8" />
			<output>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="4" name="Constant_70187" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="264" size="8" />
			<output>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="5" name="Constant_70188" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="264" size="8" />
			<output>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="6" name="Constant_70190" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="256" size="8" />
			<output>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="7" name="node_Shape_0" type="Slice" version="opset8">
			<input>
				<port id="0" precision="I64">
					<dim>4</dim>
				</port>
				<port id="1" precision="I64">
					<dim>1</dim>
				</port>
				<port id="2" precision="I64">
					<dim>1</dim>
				</port>
				<port id="3" precision="I64">
					<dim>1</dim>
				</port>
				<port id="4" precision="I64">
					<dim>1</dim>
				</port>
			</input>
			<output>
				<port id="5" precision="I64" names="val_0">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="8" name="val_128" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="264" size="8" />
			<output>
				<port id="0" precision="I64" names="val_128">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="9" name="node_Concat_5" type="Concat" version="opset1">
			<data axis="0" />
			<input>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
				<port id="1" precision="I64">
					<dim>1</dim>
				</port>
				<port id="2" precision="I64">
					<dim>1</dim>
				</port>
			</input>
			<output>
				<port id="3" precision="I64" names="val_5">
					<dim>3</dim>
				</port>
			</output>
		</layer>
		<layer id="10" name="node_expand" type="Broadcast" version="opset3">
			<data mode="bidirectional" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>1</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="I64">
					<dim>3</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="expand">
					<dim>1</dim>
					<dim>1</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="11" name="node__to_copy" type="Convert" version="opset1">
			<data destination_type="f32" />
			<input>
				<port id="0" precision="U8">
					<dim>1</dim>
					<dim>32</dim>
					<dim>32</dim>
					<dim>3</dim>
				</port>
			</input>
			<output>
				<port id="1" precision="FP32" names="_to_copy">
					<dim>1</dim>
					<dim>32</dim>
					<dim>32</dim>
					<dim>3</dim>
				</port>
			</output>
		</layer>
		<layer id="12" name="mean" type="Const" version="opset1">
			<data element_type="f32" shape="3" offset="272" size="12" />
			<output>
				<port id="0" precision="FP32" names="mean">
					<dim>3</dim>
				</port>
			</output>
		</layer>
		<layer id="13" name="node_sub_1" type="Subtract" version="opset1">
			<data auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>32</dim>
					<dim>32</dim>
					<dim>3</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>3</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="sub_1">
					<dim>1</dim>
					<dim>32</dim>
					<dim>32</dim>
					<dim>3</dim>
				</port>
			</output>
		</layer>
		<layer id="14" name="node_div" type="Divide" version="opset1">
			<data auto_broadcast="numpy" m_pythondiv="false" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>32</dim>
					<dim>32</dim>
					<dim>3</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>3</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="div">
					<dim>1</dim>
					<dim>32</dim>
					<dim>32</dim>
					<dim>3</dim>
				</port>
			</output>
		</layer>
		<layer id="15" name="node_div/fq_output_0/input_low" type="Const" version="opset1">
			<data element_type="f32" shape="" offset="284" size="4" />
			<output>
				<port id="0" precision="FP32" />
			</output>
		</layer>
		<layer id="16" name="node_div/fq_output_0/input_high" type="Const" version="opset1">
			<data element_type="f32" shape="" offset="288" size="4" />
			<output>
				<port id="0" precision="FP32" />
			</output>
		</layer>
		<layer id="17" name="node_div/fq_output_0/output_low" type="Const" version="opset1">
			<data element_type="f32" shape="" offset="284" size="4" />
			<output>
				<port id="0" precision="FP32" />
			</output>
		</layer>
		<layer id="18" name="node_div/fq_output_0/output_high" type="Const" version="opset1">
			<data element_type="f32" shape="" offset="288" size="4" />
			<output>
				<port id="0" precision="FP32" />
			</output>
		</layer>
		<layer id="19" name="node_div/fq_output_0" type="FakeQuantize" version="opset1">
			<data levels="256" auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>32</dim>
					<dim>32</dim>
					<dim>3</dim>
				</port>
				<port id="1" precision="FP32" />
				<port id="2" precision="FP32" />
				<port id="3" precision="FP32" />
				<port id="4" precision="FP32" />
			</input>
			<output>
				<port id="5" precision="FP32">
					<dim>1</dim>
					<dim>32</dim>
					<dim>32</dim>
					<dim>3</dim>
				</port>
			</output>
		</layer>
		<layer id="20" name="Constant_70195" type="Const" version="opset1">
			<data element_type="i64" shape="4" offset="296" size="32" />
			<output>
				<port id="0" precision="I64">
					<dim>4</dim>
				</port>
			</output>
		</layer>
		<layer id="21" name="node_permute" type="Transpose" version="opset1">
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>32</dim>
					<dim>32</dim>
					<dim>3</dim>
				</port>
				<port id="1" precision="I64">
					<dim>4</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="permute">
					<dim>1</dim>
					<dim>3</dim>
					<dim>32</dim>
					<dim>32</dim>
				</port>
			</output>
		</layer>
		<layer id="22" name="Constant_122515" type="Const" version="opset1">
			<data element_type="i8" shape="64, 3, 16, 16" offset="328" size="49152" />
			<output>
				<port id="0" precision="I8">
					<dim>64</dim>
					<dim>3</dim>
					<dim>16</dim>
					<dim>16</dim>
				</port>
			</output>
		</layer>
		<layer id="23" name="Convert_122516" type="Convert" version="opset1">
			<data destination_type="f32" />
			<input>
				<port id="0" precision="I8">
					<dim>64</dim>
					<dim>3</dim>
					<dim>16</dim>
					<dim>16</dim>
				</port>
			</input>
			<output>
				<port id="1" precision="FP32">
					<dim>64</dim>
					<dim>3</dim>
					<dim>16</dim>
					<dim>16</dim>
				</port>
			</output>
		</layer>
		<layer id="24" name="Constant_122517" type="Const" version="opset1">
			<data element_type="f32" shape="64, 1, 1, 1" offset="49480" size="256" />
			<output>
				<port id="0" precision="FP32">
					<dim>64</dim>
					<dim>1</dim>
					<dim>1</dim>
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="25" name="node_conv2d/WithoutBiases/fq_weights_1" type="Multiply" version="opset1">
			<data auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>64</dim>
					<dim>3</dim>
					<dim>16</dim>
					<dim>16</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>64</dim>
					<dim>1</dim>
					<dim>1</dim>
					<dim>1</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>64</dim>
					<dim>3</dim>
					<dim>16</dim>
					<dim>16</dim>
				</port>
			</output>
		</layer>
		<layer id="26" name="node_conv2d/WithoutBiases" type="Convolution" version="opset1">
			<data strides="16, 16" dilations="1, 1" pads_begin="0, 0" pads_end="0, 0" auto_pad="explicit" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>3</dim>
					<dim>32</dim>
					<dim>32</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>64</dim>
					<dim>3</dim>
					<dim>16</dim>
					<dim>16</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>1</dim>
					<dim>64</dim>
					<dim>2</dim>
					<dim>2</dim>
				</port>
			</output>
		</layer>
		<layer id="27" name="backbone.patch_embed.proj.bias" type="Const" version="opset1">
			<data element_type="f32" shape="64" offset="49736" size="256" />
			<output>
				<port id="0" precision="FP32" names="backbone.patch_embed.proj.bias">
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="28" name="Constant_70202" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="264" size="8" />
			<output>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="29" name="ShapeOf_70208" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="49992" size="8" />
			<output>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="30" name="ShapeOf_70200" type="ShapeOf" version="opset3">
			<data output_type="i64" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>64</dim>
					<dim>2</dim>
					<dim>2</dim>
				</port>
			</input>
			<output>
				<port id="1" precision="I64">
					<dim>4</dim>
				</port>
			</output>
		</layer>
		<layer id="31" name="ShapeOf_70201" type="ShapeOf" version="opset3">
			<data output_type="i64" />
			<input>
				<port id="0" precision="I64">
					<dim>4</dim>
				</port>
			</input>
			<output>
				<port id="1" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="32" name="Constant_70203" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="50000" size="8" />
			<output>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="33" name="Subtract_70204" type="Subtract" version="opset1">
			<data auto_broadcast="numpy" />
			<input>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
				<port id="1" precision="I64">
					<dim>1</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="34" name="Broadcast_70205" type="Broadcast" version="opset3">
			<data mode="numpy" />
			<input>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
				<port id="1" precision="I64">
					<dim>1</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="I64">
					<dim>2</dim>
				</port>
			</output>
		</layer>
		<layer id="35" name="Concat_70209" type="Concat" version="opset1">
			<data axis="0" />
			<input>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
				<port id="1" precision="I64">
					<dim>1</dim>
				</port>
				<port id="2" precision="I64">
					<dim>2</dim>
				</port>
			</input>
			<output>
				<port id="3" precision="I64">
					<dim>4</dim>
				</port>
			</output>
		</layer>
		<layer id="36" name="Reshape_70210" type="Reshape" version="opset1">
			<data special_zero="false" />
			<input>
				<port id="0" precision="FP32">
					<dim>64</dim>
				</port>
				<port id="1" precision="I64">
					<dim>4</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>1</dim>
					<dim>64</dim>
					<dim>1</dim>
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="37" name="node_conv2d" type="Add" version="opset1">
			<data auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>64</dim>
					<dim>2</dim>
					<dim>2</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>1</dim>
					<dim>64</dim>
					<dim>1</dim>
					<dim>1</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="conv2d">
					<dim>1</dim>
					<dim>64</dim>
					<dim>2</dim>
					<dim>2</dim>
				</port>
			</output>
		</layer>
		<layer id="38" name="Constant_70212" type="Const" version="opset1">
			<data element_type="i64" shape="4" offset="50008" size="32" />
			<output>
				<port id="0" precision="I64">
					<dim>4</dim>
				</port>
			</output>
		</layer>
		<layer id="39" name="node_permute_1" type="Transpose" version="opset1">
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>64</dim>
					<dim>2</dim>
					<dim>2</dim>
				</port>
				<port id="1" precision="I64">
					<dim>4</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="permute_1">
					<dim>1</dim>
					<dim>2</dim>
					<dim>2</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="40" name="val_151" type="Const" version="opset1">
			<data element_type="i64" shape="3" offset="50040" size="24" />
			<output>
				<port id="0" precision="I64" names="val_151">
					<dim>3</dim>
				</port>
			</output>
		</layer>
		<layer id="41" name="node_Reshape_167" type="Reshape" version="opset1">
			<data special_zero="false" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>2</dim>
					<dim>2</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="I64">
					<dim>3</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="view_2">
					<dim>1</dim>
					<dim>4</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="42" name="node_cat_1" type="Concat" version="opset1">
			<data axis="1" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>1</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>1</dim>
					<dim>4</dim>
					<dim>64</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="cat_1">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="43" name="cat" type="Const" version="opset1">
			<data element_type="f32" shape="1, 5, 64" offset="50064" size="1280" />
			<output>
				<port id="0" precision="FP32" names="cat">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="44" name="node_add_38" type="Add" version="opset1">
			<data auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="add_38">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="45" name="Constant_70229" type="Const" version="opset1">
			<data element_type="i64" shape="" offset="51344" size="8" />
			<output>
				<port id="0" precision="I64" />
			</output>
		</layer>
		<layer id="46" name="Constant_70228" type="Const" version="opset1">
			<data element_type="i64" shape="" offset="256" size="8" />
			<output>
				<port id="0" precision="I64" />
			</output>
		</layer>
		<layer id="47" name="Constant_70227" type="Const" version="opset1">
			<data element_type="i64" shape="" offset="264" size="8" />
			<output>
				<port id="0" precision="I64" />
			</output>
		</layer>
		<layer id="48" name="Range_70230" type="Range" version="opset4">
			<data output_type="i64" />
			<input>
				<port id="0" precision="I64" />
				<port id="1" precision="I64" />
				<port id="2" precision="I64" />
			</input>
			<output>
				<port id="3" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="49" name="MVN_70231" type="MVN" version="opset6">
			<data eps="9.9999999747524271e-07" normalize_variance="true" eps_mode="INSIDE_SQRT" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="I64">
					<dim>1</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="50" name="backbone.blocks.0.norm1.weight" type="Const" version="opset1">
			<data element_type="f32" shape="64" offset="51352" size="256" />
			<output>
				<port id="0" precision="FP32" names="backbone.blocks.0.norm1.weight">
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="51" name="Multiply_70239" type="Multiply" version="opset1">
			<data auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>64</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="52" name="backbone.blocks.0.norm1.bias" type="Const" version="opset1">
			<data element_type="f32" shape="64" offset="51608" size="256" />
			<output>
				<port id="0" precision="FP32" names="backbone.blocks.0.norm1.bias">
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="53" name="node_layer_norm" type="Add" version="opset1">
			<data auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>64</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="layer_norm">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="54" name="node_layer_norm_0_0/nncf_smooth_quant/scale" type="Const" version="opset1">
			<data element_type="f32" shape="1, 1, 64" offset="51864" size="256" />
			<output>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>1</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="55" name="node_layer_norm_0_0/nncf_smooth_quant" type="Multiply" version="opset1">
			<data auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>1</dim>
					<dim>1</dim>
					<dim>64</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="56" name="node_layer_norm_0_0/nncf_smooth_quant/fq_output_0/input_low" type="Const" version="opset1">
			<data element_type="f32" shape="" offset="52120" size="4" />
			<output>
				<port id="0" precision="FP32" />
			</output>
		</layer>
		<layer id="57" name="node_layer_norm_0_0/nncf_smooth_quant/fq_output_0/input_high" type="Const" version="opset1">
			<data element_type="f32" shape="" offset="52124" size="4" />
			<output>
				<port id="0" precision="FP32" />
			</output>
		</layer>
		<layer id="58" name="node_layer_norm_0_0/nncf_smooth_quant/fq_output_0/output_low" type="Const" version="opset1">
			<data element_type="f32" shape="" offset="52120" size="4" />
			<output>
				<port id="0" precision="FP32" />
			</output>
		</layer>
		<layer id="59" name="node_layer_norm_0_0/nncf_smooth_quant/fq_output_0/output_high" type="Const" version="opset1">
			<data element_type="f32" shape="" offset="52124" size="4" />
			<output>
				<port id="0" precision="FP32" />
			</output>
		</layer>
		<layer id="60" name="node_layer_norm_0_0/nncf_smooth_quant/fq_output_0" type="FakeQuantize" version="opset1">
			<data levels="256" auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="FP32" />
				<port id="2" precision="FP32" />
				<port id="3" precision="FP32" />
				<port id="4" precision="FP32" />
			</input>
			<output>
				<port id="5" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="61" name="Constant_122519" type="Const" version="opset1">
			<data element_type="i8" shape="64, 192" offset="52128" size="12288" />
			<output>
				<port id="0" precision="I8">
					<dim>64</dim>
					<dim>192</dim>
				</port>
			</output>
		</layer>
		<layer id="62" name="Convert_122520" type="Convert" version="opset1">
			<data destination_type="f32" />
			<input>
				<port id="0" precision="I8">
					<dim>64</dim>
					<dim>192</dim>
				</port>
			</input>
			<output>
				<port id="1" precision="FP32">
					<dim>64</dim>
					<dim>192</dim>
				</port>
			</output>
		</layer>
		<layer id="63" name="Constant_122521" type="Const" version="opset1">
			<data element_type="f32" shape="1, 192" offset="64416" size="768" />
			<output>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>192</dim>
				</port>
			</output>
		</layer>
		<layer id="64" name="node_MatMul_50/fq_weights_1" type="Multiply" version="opset1">
			<data auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>64</dim>
					<dim>192</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>1</dim>
					<dim>192</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>64</dim>
					<dim>192</dim>
				</port>
			</output>
		</layer>
		<layer id="65" name="node_MatMul_50" type="MatMul" version="opset1">
			<data transpose_a="false" transpose_b="false" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>64</dim>
					<dim>192</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="val_52">
					<dim>1</dim>
					<dim>5</dim>
					<dim>192</dim>
				</port>
			</output>
		</layer>
		<layer id="66" name="backbone.blocks.0.attn.qkv.bias" type="Const" version="opset1">
			<data element_type="f32" shape="192" offset="65184" size="768" />
			<output>
				<port id="0" precision="FP32" names="backbone.blocks.0.attn.qkv.bias">
					<dim>192</dim>
				</port>
			</output>
		</layer>
		<layer id="67" name="node_linear" type="Add" version="opset1">
			<data auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>192</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>192</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="linear">
					<dim>1</dim>
					<dim>5</dim>
					<dim>192</dim>
				</port>
			</output>
		</layer>
		<layer id="68" name="val_152" type="Const" version="opset1">
			<data element_type="i64" shape="5" offset="65952" size="40" />
			<output>
				<port id="0" precision="I64" names="val_152">
					<dim>5</dim>
				</port>
			</output>
		</layer>
		<layer id="69" name="node_Reshape_170" type="Reshape" version="opset1">
			<data special_zero="false" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>192</dim>
				</port>
				<port id="1" precision="I64">
					<dim>5</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="view_3">
					<dim>1</dim>
					<dim>5</dim>
					<dim>3</dim>
					<dim>2</dim>
					<dim>32</dim>
				</port>
			</output>
		</layer>
		<layer id="70" name="Constant_70247" type="Const" version="opset1">
			<data element_type="i64" shape="5" offset="65992" size="40" />
			<output>
				<port id="0" precision="I64">
					<dim>5</dim>
				</port>
			</output>
		</layer>
		<layer id="71" name="node_permute_4" type="Transpose" version="opset1">
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>3</dim>
					<dim>2</dim>
					<dim>32</dim>
				</port>
				<port id="1" precision="I64">
					<dim>5</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="permute_4">
					<dim>3</dim>
					<dim>1</dim>
					<dim>2</dim>
					<dim>5</dim>
					<dim>32</dim>
				</port>
			</output>
		</layer>
		<layer id="72" name="val_60" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="256" size="8" />
			<output>
				<port id="0" precision="I64" names="val_60">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="73" name="Constant_70250" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="264" size="8" />
			<output>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="74" name="ShapeOf_70251" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="264" size="8" />
			<output>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="75" name="Broadcast_70252" type="Broadcast" version="opset3">
			<data mode="numpy" />
			<input>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
				<port id="1" precision="I64">
					<dim>1</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="76" name="node_Slice_61" type="Slice" version="opset8">
			<input>
				<port id="0" precision="FP32">
					<dim>3</dim>
					<dim>1</dim>
					<dim>2</dim>
					<dim>5</dim>
					<dim>32</dim>
				</port>
				<port id="1" precision="I64">
					<dim>1</dim>
				</port>
				<port id="2" precision="I64">
					<dim>1</dim>
				</port>
				<port id="3" precision="I64">
					<dim>1</dim>
				</port>
				<port id="4" precision="I64">
					<dim>1</dim>
				</port>
			</input>
			<output>
				<port id="5" precision="FP32" names="val_63">
					<dim>1</dim>
					<dim>1</dim>
					<dim>2</dim>
					<dim>5</dim>
					<dim>32</dim>
				</port>
			</output>
		</layer>
		<layer id="77" name="node_unbind__0" type="Squeeze" version="opset1">
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>1</dim>
					<dim>2</dim>
					<dim>5</dim>
					<dim>32</dim>
				</port>
				<port id="1" precision="I64">
					<dim>1</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="getitem">
					<dim>1</dim>
					<dim>2</dim>
					<dim>5</dim>
					<dim>32</dim>
				</port>
			</output>
		</layer>
		<layer id="78" name="val_96" type="Const" version="opset1">
			<data element_type="f32" shape="1" offset="66032" size="4" />
			<output>
				<port id="0" precision="FP32" names="val_96">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="79" name="node_Mul_95" type="Multiply" version="opset1">
			<data auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>2</dim>
					<dim>5</dim>
					<dim>32</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>1</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="val_97">
					<dim>1</dim>
					<dim>2</dim>
					<dim>5</dim>
					<dim>32</dim>
				</port>
			</output>
		</layer>
		<layer id="80" name="node_Mul_95/fq_output_0/input_low" type="Const" version="opset1">
			<data element_type="f32" shape="" offset="66036" size="4" />
			<output>
				<port id="0" precision="FP32" />
			</output>
		</layer>
		<layer id="81" name="node_Mul_95/fq_output_0/input_high" type="Const" version="opset1">
			<data element_type="f32" shape="" offset="66040" size="4" />
			<output>
				<port id="0" precision="FP32" />
			</output>
		</layer>
		<layer id="82" name="node_Mul_95/fq_output_0/output_low" type="Const" version="opset1">
			<data element_type="f32" shape="" offset="66036" size="4" />
			<output>
				<port id="0" precision="FP32" />
			</output>
		</layer>
		<layer id="83" name="node_Mul_95/fq_output_0/output_high" type="Const" version="opset1">
			<data element_type="f32" shape="" offset="66040" size="4" />
			<output>
				<port id="0" precision="FP32" />
			</output>
		</layer>
		<layer id="84" name="node_Mul_95/fq_output_0" type="FakeQuantize" version="opset1">
			<data levels="256" auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>2</dim>
					<dim>5</dim>
					<dim>32</dim>
				</port>
				<port id="1" precision="FP32" />
				<port id="2" precision="FP32" />
				<port id="3" precision="FP32" />
				<port id="4" precision="FP32" />
			</input>
			<output>
				<port id="5" precision="FP32">
					<dim>1</dim>
					<dim>2</dim>
					<dim>5</dim>
					<dim>32</dim>
				</port>
			</output>
		</layer>
		<layer id="85" name="val_66" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="50000" size="8" />
			<output>
				<port id="0" precision="I64" names="val_66">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="86" name="Constant_70259" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="264" size="8" />
			<output>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="87" name="ShapeOf_70260" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="264" size="8" />
			<output>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="88" name="Broadcast_70261" type="Broadcast" version="opset3">
			<data mode="numpy" />
			<input>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
				<port id="1" precision="I64">
					<dim>1</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="89" name="node_Slice_66" type="Slice" version="opset8">
			<input>
				<port id="0" precision="FP32">
					<dim>3</dim>
					<dim>1</dim>
					<dim>2</dim>
					<dim>5</dim>
					<dim>32</dim>
				</port>
				<port id="1" precision="I64">
					<dim>1</dim>
				</port>
				<port id="2" precision="I64">
					<dim>1</dim>
				</port>
				<port id="3" precision="I64">
					<dim>1</dim>
				</port>
				<port id="4" precision="I64">
					<dim>1</dim>
				</port>
			</input>
			<output>
				<port id="5" precision="FP32" names="val_68">
					<dim>1</dim>
					<dim>1</dim>
					<dim>2</dim>
					<dim>5</dim>
					<dim>32</dim>
				</port>
			</output>
		</layer>
		<layer id="90" name="node_unbind__1" type="Squeeze" version="opset1">
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>1</dim>
					<dim>2</dim>
					<dim>5</dim>
					<dim>32</dim>
				</port>
				<port id="1" precision="I64">
					<dim>1</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="getitem_1">
					<dim>1</dim>
					<dim>2</dim>
					<dim>5</dim>
					<dim>32</dim>
				</port>
			</output>
		</layer>
		<layer id="91" name="val_84" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="51344" size="8" />
			<output>
				<port id="0" precision="I64" names="val_84">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="92" name="node_Shape_80" type="ShapeOf" version="opset3">
			<data output_type="i64" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>2</dim>
					<dim>5</dim>
					<dim>32</dim>
				</port>
			</input>
			<output>
				<port id="1" precision="I64" names="val_82">
					<dim>4</dim>
				</port>
			</output>
		</layer>
		<layer id="93" name="val_86" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="66048" size="8" />
			<output>
				<port id="0" precision="I64" names="val_86">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="94" name="Constant_70288" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="264" size="8" />
			<output>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="95" name="ShapeOf_70289" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="264" size="8" />
			<output>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="96" name="Broadcast_70290" type="Broadcast" version="opset3">
			<data mode="numpy" />
			<input>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
				<port id="1" precision="I64">
					<dim>1</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="97" name="Constant_70294" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="256" size="8" />
			<output>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="98" name="node_Slice_85" type="Slice" version="opset8">
			<input>
				<port id="0" precision="I64">
					<dim>4</dim>
				</port>
				<port id="1" precision="I64">
					<dim>1</dim>
				</port>
				<port id="2" precision="I64">
					<dim>1</dim>
				</port>
				<port id="3" precision="I64">
					<dim>1</dim>
				</port>
				<port id="4" precision="I64">
					<dim>1</dim>
				</port>
			</input>
			<output>
				<port id="5" precision="I64" names="val_87">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="99" name="val_131" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="66056" size="8" />
			<output>
				<port id="0" precision="I64" names="val_131">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="100" name="Constant_70279" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="264" size="8" />
			<output>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="101" name="ShapeOf_70280" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="264" size="8" />
			<output>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="102" name="Broadcast_70281" type="Broadcast" version="opset3">
			<data mode="numpy" />
			<input>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
				<port id="1" precision="I64">
					<dim>1</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="103" name="Constant_70285" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="256" size="8" />
			<output>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="104" name="node_Slice_83" type="Slice" version="opset8">
			<input>
				<port id="0" precision="I64">
					<dim>4</dim>
				</port>
				<port id="1" precision="I64">
					<dim>1</dim>
				</port>
				<port id="2" precision="I64">
					<dim>1</dim>
				</port>
				<port id="3" precision="I64">
					<dim>1</dim>
				</port>
				<port id="4" precision="I64">
					<dim>1</dim>
				</port>
			</input>
			<output>
				<port id="5" precision="I64" names="val_85">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="105" name="node_Concat_89" type="Concat" version="opset1">
			<data axis="0" />
			<input>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
				<port id="1" precision="I64">
					<dim>1</dim>
				</port>
				<port id="2" precision="I64">
					<dim>1</dim>
				</port>
			</input>
			<output>
				<port id="3" precision="I64" names="val_91">
					<dim>3</dim>
				</port>
			</output>
		</layer>
		<layer id="106" name="node_Reshape_90" type="Reshape" version="opset1">
			<data special_zero="true" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>2</dim>
					<dim>5</dim>
					<dim>32</dim>
				</port>
				<port id="1" precision="I64">
					<dim>3</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="val_92">
					<dim>2</dim>
					<dim>5</dim>
					<dim>32</dim>
				</port>
			</output>
		</layer>
		<layer id="107" name="Constant_70307" type="Const" version="opset1">
			<data element_type="i64" shape="3" offset="66064" size="24" />
			<output>
				<port id="0" precision="I64">
					<dim>3</dim>
				</port>
			</output>
		</layer>
		<layer id="108" name="node_Transpose_91" type="Transpose" version="opset1">
			<input>
				<port id="0" precision="FP32">
					<dim>2</dim>
					<dim>5</dim>
					<dim>32</dim>
				</port>
				<port id="1" precision="I64">
					<dim>3</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="val_93">
					<dim>2</dim>
					<dim>32</dim>
					<dim>5</dim>
				</port>
			</output>
		</layer>
		<layer id="109" name="val_88" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="66088" size="8" />
			<output>
				<port id="0" precision="I64" names="val_88">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="110" name="Constant_70297" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="264" size="8" />
			<output>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="111" name="ShapeOf_70298" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="264" size="8" />
			<output>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="112" name="Broadcast_70299" type="Broadcast" version="opset3">
			<data mode="numpy" />
			<input>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
				<port id="1" precision="I64">
					<dim>1</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="113" name="Constant_70303" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="256" size="8" />
			<output>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="114" name="node_Slice_87" type="Slice" version="opset8">
			<input>
				<port id="0" precision="I64">
					<dim>4</dim>
				</port>
				<port id="1" precision="I64">
					<dim>1</dim>
				</port>
				<port id="2" precision="I64">
					<dim>1</dim>
				</port>
				<port id="3" precision="I64">
					<dim>1</dim>
				</port>
				<port id="4" precision="I64">
					<dim>1</dim>
				</port>
			</input>
			<output>
				<port id="5" precision="I64" names="val_89">
					<dim>2</dim>
				</port>
			</output>
		</layer>
		<layer id="115" name="node_Concat_92" type="Concat" version="opset1">
			<data axis="0" />
			<input>
				<port id="0" precision="I64">
					<dim>2</dim>
				</port>
				<port id="1" precision="I64">
					<dim>1</dim>
				</port>
				<port id="2" precision="I64">
					<dim>1</dim>
				</port>
			</input>
			<output>
				<port id="3" precision="I64" names="val_94">
					<dim>4</dim>
				</port>
			</output>
		</layer>
		<layer id="116" name="node_Reshape_93" type="Reshape" version="opset1">
			<data special_zero="true" />
			<input>
				<port id="0" precision="FP32">
					<dim>2</dim>
					<dim>32</dim>
					<dim>5</dim>
				</port>
				<port id="1" precision="I64">
					<dim>4</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="val_95">
					<dim>1</dim>
					<dim>2</dim>
					<dim>32</dim>
					<dim>5</dim>
				</port>
			</output>
		</layer>
		<layer id="117" name="node_Mul_98" type="Multiply" version="opset1">
			<data auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>2</dim>
					<dim>32</dim>
					<dim>5</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>1</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="val_100">
					<dim>1</dim>
					<dim>2</dim>
					<dim>32</dim>
					<dim>5</dim>
				</port>
			</output>
		</layer>
		<layer id="118" name="node_Mul_98/fq_output_0/input_low" type="Const" version="opset1">
			<data element_type="f32" shape="" offset="66096" size="4" />
			<output>
				<port id="0" precision="FP32" />
			</output>
		</layer>
		<layer id="119" name="node_Mul_98/fq_output_0/input_high" type="Const" version="opset1">
			<data element_type="f32" shape="" offset="66100" size="4" />
			<output>
				<port id="0" precision="FP32" />
			</output>
		</layer>
		<layer id="120" name="node_Mul_98/fq_output_0/output_low" type="Const" version="opset1">
			<data element_type="f32" shape="" offset="66096" size="4" />
			<output>
				<port id="0" precision="FP32" />
			</output>
		</layer>
		<layer id="121" name="node_Mul_98/fq_output_0/output_high" type="Const" version="opset1">
			<data element_type="f32" shape="" offset="66100" size="4" />
			<output>
				<port id="0" precision="FP32" />
			</output>
		</layer>
		<layer id="122" name="node_Mul_98/fq_output_0" type="FakeQuantize" version="opset1">
			<data levels="256" auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>2</dim>
					<dim>32</dim>
					<dim>5</dim>
				</port>
				<port id="1" precision="FP32" />
				<port id="2" precision="FP32" />
				<port id="3" precision="FP32" />
				<port id="4" precision="FP32" />
			</input>
			<output>
				<port id="5" precision="FP32">
					<dim>1</dim>
					<dim>2</dim>
					<dim>32</dim>
					<dim>5</dim>
				</port>
			</output>
		</layer>
		<layer id="123" name="node_MatMul_99" type="MatMul" version="opset1">
			<data transpose_a="false" transpose_b="false" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>2</dim>
					<dim>5</dim>
					<dim>32</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>1</dim>
					<dim>2</dim>
					<dim>32</dim>
					<dim>5</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="val_101">
					<dim>1</dim>
					<dim>2</dim>
					<dim>5</dim>
					<dim>5</dim>
				</port>
			</output>
		</layer>
		<layer id="124" name="node_Softmax_100" type="SoftMax" version="opset8">
			<data axis="-1" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>2</dim>
					<dim>5</dim>
					<dim>5</dim>
				</port>
			</input>
			<output>
				<port id="1" precision="FP32" names="val_102">
					<dim>1</dim>
					<dim>2</dim>
					<dim>5</dim>
					<dim>5</dim>
				</port>
			</output>
		</layer>
		<layer id="125" name="val_70" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="66104" size="8" />
			<output>
				<port id="0" precision="I64" names="val_70">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="126" name="Constant_70268" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="264" size="8" />
			<output>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="127" name="ShapeOf_70269" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="264" size="8" />
			<output>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="128" name="Broadcast_70270" type="Broadcast" version="opset3">
			<data mode="numpy" />
			<input>
				<port id="0" precision="I64">
					<dim>1</dim>
				</port>
				<port id="1" precision="I64">
					<dim>1</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="129" name="node_Slice_70" type="Slice" version="opset8">
			<input>
				<port id="0" precision="FP32">
					<dim>3</dim>
					<dim>1</dim>
					<dim>2</dim>
					<dim>5</dim>
					<dim>32</dim>
				</port>
				<port id="1" precision="I64">
					<dim>1</dim>
				</port>
				<port id="2" precision="I64">
					<dim>1</dim>
				</port>
				<port id="3" precision="I64">
					<dim>1</dim>
				</port>
				<port id="4" precision="I64">
					<dim>1</dim>
				</port>
			</input>
			<output>
				<port id="5" precision="FP32" names="val_72">
					<dim>1</dim>
					<dim>1</dim>
					<dim>2</dim>
					<dim>5</dim>
					<dim>32</dim>
				</port>
			</output>
		</layer>
		<layer id="130" name="node_unbind__2" type="Squeeze" version="opset1">
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>1</dim>
					<dim>2</dim>
					<dim>5</dim>
					<dim>32</dim>
				</port>
				<port id="1" precision="I64">
					<dim>1</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="getitem_2">
					<dim>1</dim>
					<dim>2</dim>
					<dim>5</dim>
					<dim>32</dim>
				</port>
			</output>
		</layer>
		<layer id="131" name="node_scaled_dot_product_attention" type="MatMul" version="opset1">
			<data transpose_a="false" transpose_b="false" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>2</dim>
					<dim>5</dim>
					<dim>5</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>1</dim>
					<dim>2</dim>
					<dim>5</dim>
					<dim>32</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="scaled_dot_product_attention">
					<dim>1</dim>
					<dim>2</dim>
					<dim>5</dim>
					<dim>32</dim>
				</port>
			</output>
		</layer>
		<layer id="132" name="Constant_70317" type="Const" version="opset1">
			<data element_type="i64" shape="4" offset="66112" size="32" />
			<output>
				<port id="0" precision="I64">
					<dim>4</dim>
				</port>
			</output>
		</layer>
		<layer id="133" name="node_transpose" type="Transpose" version="opset1">
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>2</dim>
					<dim>5</dim>
					<dim>32</dim>
				</port>
				<port id="1" precision="I64">
					<dim>4</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="transpose">
					<dim>1</dim>
					<dim>5</dim>
					<dim>2</dim>
					<dim>32</dim>
				</port>
			</output>
		</layer>
		<layer id="134" name="val_153" type="Const" version="opset1">
			<data element_type="i64" shape="3" offset="66144" size="24" />
			<output>
				<port id="0" precision="I64" names="val_153">
					<dim>3</dim>
				</port>
			</output>
		</layer>
		<layer id="135" name="node_Reshape_173" type="Reshape" version="opset1">
			<data special_zero="false" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>2</dim>
					<dim>32</dim>
				</port>
				<port id="1" precision="I64">
					<dim>3</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="view_4">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="136" name="node_Reshape_173_0_0/nncf_smooth_quant/scale" type="Const" version="opset1">
			<data element_type="f32" shape="1, 1, 64" offset="66168" size="256" />
			<output>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>1</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="137" name="node_Reshape_173_0_0/nncf_smooth_quant" type="Multiply" version="opset1">
			<data auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>1</dim>
					<dim>1</dim>
					<dim>64</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="138" name="node_Reshape_173_0_0/nncf_smooth_quant/fq_output_0/input_low" type="Const" version="opset1">
			<data element_type="f32" shape="" offset="66424" size="4" />
			<output>
				<port id="0" precision="FP32" />
			</output>
		</layer>
		<layer id="139" name="node_Reshape_173_0_0/nncf_smooth_quant/fq_output_0/input_high" type="Const" version="opset1">
			<data element_type="f32" shape="" offset="66428" size="4" />
			<output>
				<port id="0" precision="FP32" />
			</output>
		</layer>
		<layer id="140" name="node_Reshape_173_0_0/nncf_smooth_quant/fq_output_0/output_low" type="Const" version="opset1">
			<data element_type="f32" shape="" offset="66424" size="4" />
			<output>
				<port id="0" precision="FP32" />
			</output>
		</layer>
		<layer id="141" name="node_Reshape_173_0_0/nncf_smooth_quant/fq_output_0/output_high" type="Const" version="opset1">
			<data element_type="f32" shape="" offset="66428" size="4" />
			<output>
				<port id="0" precision="FP32" />
			</output>
		</layer>
		<layer id="142" name="node_Reshape_173_0_0/nncf_smooth_quant/fq_output_0" type="FakeQuantize" version="opset1">
			<data levels="256" auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="FP32" />
				<port id="2" precision="FP32" />
				<port id="3" precision="FP32" />
				<port id="4" precision="FP32" />
			</input>
			<output>
				<port id="5" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="143" name="Constant_122523" type="Const" version="opset1">
			<data element_type="i8" shape="64, 64" offset="66432" size="4096" />
			<output>
				<port id="0" precision="I8">
					<dim>64</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="144" name="Convert_122524" type="Convert" version="opset1">
			<data destination_type="f32" />
			<input>
				<port id="0" precision="I8">
					<dim>64</dim>
					<dim>64</dim>
				</port>
			</input>
			<output>
				<port id="1" precision="FP32">
					<dim>64</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="145" name="Constant_122525" type="Const" version="opset1">
			<data element_type="f32" shape="1, 64" offset="70528" size="256" />
			<output>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="146" name="node_MatMul_107/fq_weights_1" type="Multiply" version="opset1">
			<data auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>64</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>1</dim>
					<dim>64</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>64</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="147" name="node_MatMul_107" type="MatMul" version="opset1">
			<data transpose_a="false" transpose_b="false" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>64</dim>
					<dim>64</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="val_109">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="148" name="backbone.blocks.0.attn.proj.bias" type="Const" version="opset1">
			<data element_type="f32" shape="64" offset="70784" size="256" />
			<output>
				<port id="0" precision="FP32" names="backbone.blocks.0.attn.proj.bias">
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="149" name="node_linear_1" type="Add" version="opset1">
			<data auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>64</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="linear_1">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="150" name="node_add_95" type="Add" version="opset1">
			<data auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="add_95">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="151" name="Constant_70330" type="Const" version="opset1">
			<data element_type="i64" shape="" offset="51344" size="8" />
			<output>
				<port id="0" precision="I64" />
			</output>
		</layer>
		<layer id="152" name="Constant_70329" type="Const" version="opset1">
			<data element_type="i64" shape="" offset="256" size="8" />
			<output>
				<port id="0" precision="I64" />
			</output>
		</layer>
		<layer id="153" name="Constant_70328" type="Const" version="opset1">
			<data element_type="i64" shape="" offset="264" size="8" />
			<output>
				<port id="0" precision="I64" />
			</output>
		</layer>
		<layer id="154" name="Range_70331" type="Range" version="opset4">
			<data output_type="i64" />
			<input>
				<port id="0" precision="I64" />
				<port id="1" precision="I64" />
				<port id="2" precision="I64" />
			</input>
			<output>
				<port id="3" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="155" name="MVN_70332" type="MVN" version="opset6">
			<data eps="9.9999999747524271e-07" normalize_variance="true" eps_mode="INSIDE_SQRT" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="I64">
					<dim>1</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="156" name="backbone.blocks.0.norm2.weight" type="Const" version="opset1">
			<data element_type="f32" shape="64" offset="71040" size="256" />
			<output>
				<port id="0" precision="FP32" names="backbone.blocks.0.norm2.weight">
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="157" name="Multiply_70340" type="Multiply" version="opset1">
			<data auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>64</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="158" name="backbone.blocks.0.norm2.bias" type="Const" version="opset1">
			<data element_type="f32" shape="64" offset="71296" size="256" />
			<output>
				<port id="0" precision="FP32" names="backbone.blocks.0.norm2.bias">
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="159" name="node_layer_norm_1" type="Add" version="opset1">
			<data auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>64</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="layer_norm_1">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="160" name="node_layer_norm_1_0_0/nncf_smooth_quant/scale" type="Const" version="opset1">
			<data element_type="f32" shape="1, 1, 64" offset="71552" size="256" />
			<output>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>1</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="161" name="node_layer_norm_1_0_0/nncf_smooth_quant" type="Multiply" version="opset1">
			<data auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>1</dim>
					<dim>1</dim>
					<dim>64</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="162" name="node_layer_norm_1_0_0/nncf_smooth_quant/fq_output_0/input_low" type="Const" version="opset1">
			<data element_type="f32" shape="" offset="71808" size="4" />
			<output>
				<port id="0" precision="FP32" />
			</output>
		</layer>
		<layer id="163" name="node_layer_norm_1_0_0/nncf_smooth_quant/fq_output_0/input_high" type="Const" version="opset1">
			<data element_type="f32" shape="" offset="71812" size="4" />
			<output>
				<port id="0" precision="FP32" />
			</output>
		</layer>
		<layer id="164" name="node_layer_norm_1_0_0/nncf_smooth_quant/fq_output_0/output_low" type="Const" version="opset1">
			<data element_type="f32" shape="" offset="71808" size="4" />
			<output>
				<port id="0" precision="FP32" />
			</output>
		</layer>
		<layer id="165" name="node_layer_norm_1_0_0/nncf_smooth_quant/fq_output_0/output_high" type="Const" version="opset1">
			<data element_type="f32" shape="" offset="71812" size="4" />
			<output>
				<port id="0" precision="FP32" />
			</output>
		</layer>
		<layer id="166" name="node_layer_norm_1_0_0/nncf_smooth_quant/fq_output_0" type="FakeQuantize" version="opset1">
			<data levels="256" auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="FP32" />
				<port id="2" precision="FP32" />
				<port id="3" precision="FP32" />
				<port id="4" precision="FP32" />
			</input>
			<output>
				<port id="5" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="167" name="Constant_122527" type="Const" version="opset1">
			<data element_type="i8" shape="64, 192" offset="71816" size="12288" />
			<output>
				<port id="0" precision="I8">
					<dim>64</dim>
					<dim>192</dim>
				</port>
			</output>
		</layer>
		<layer id="168" name="Convert_122528" type="Convert" version="opset1">
			<data destination_type="f32" />
			<input>
				<port id="0" precision="I8">
					<dim>64</dim>
					<dim>192</dim>
				</port>
			</input>
			<output>
				<port id="1" precision="FP32">
					<dim>64</dim>
					<dim>192</dim>
				</port>
			</output>
		</layer>
		<layer id="169" name="Constant_122529" type="Const" version="opset1">
			<data element_type="f32" shape="1, 192" offset="84104" size="768" />
			<output>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>192</dim>
				</port>
			</output>
		</layer>
		<layer id="170" name="node_MatMul_109/fq_weights_1" type="Multiply" version="opset1">
			<data auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>64</dim>
					<dim>192</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>1</dim>
					<dim>192</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>64</dim>
					<dim>192</dim>
				</port>
			</output>
		</layer>
		<layer id="171" name="node_MatMul_109" type="MatMul" version="opset1">
			<data transpose_a="false" transpose_b="false" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>64</dim>
					<dim>192</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="val_113">
					<dim>1</dim>
					<dim>5</dim>
					<dim>192</dim>
				</port>
			</output>
		</layer>
		<layer id="172" name="backbone.blocks.0.mlp.fc1.bias" type="Const" version="opset1">
			<data element_type="f32" shape="192" offset="84872" size="768" />
			<output>
				<port id="0" precision="FP32" names="backbone.blocks.0.mlp.fc1.bias">
					<dim>192</dim>
				</port>
			</output>
		</layer>
		<layer id="173" name="node_linear_2" type="Add" version="opset1">
			<data auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>192</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>192</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="linear_2">
					<dim>1</dim>
					<dim>5</dim>
					<dim>192</dim>
				</port>
			</output>
		</layer>
		<layer id="174" name="node_gelu" type="Gelu" version="opset7">
			<data approximation_mode="ERF" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>192</dim>
				</port>
			</input>
			<output>
				<port id="1" precision="FP32" names="gelu">
					<dim>1</dim>
					<dim>5</dim>
					<dim>192</dim>
				</port>
			</output>
		</layer>
		<layer id="175" name="node_gelu_0_0/nncf_smooth_quant/scale" type="Const" version="opset1">
			<data element_type="f32" shape="1, 1, 192" offset="85640" size="768" />
			<output>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>1</dim>
					<dim>192</dim>
				</port>
			</output>
		</layer>
		<layer id="176" name="node_gelu_0_0/nncf_smooth_quant" type="Multiply" version="opset1">
			<data auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>192</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>1</dim>
					<dim>1</dim>
					<dim>192</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>192</dim>
				</port>
			</output>
		</layer>
		<layer id="177" name="node_gelu_0_0/nncf_smooth_quant/fq_output_0/input_low" type="Const" version="opset1">
			<data element_type="f32" shape="" offset="86408" size="4" />
			<output>
				<port id="0" precision="FP32" />
			</output>
		</layer>
		<layer id="178" name="node_gelu_0_0/nncf_smooth_quant/fq_output_0/input_high" type="Const" version="opset1">
			<data element_type="f32" shape="" offset="86412" size="4" />
			<output>
				<port id="0" precision="FP32" />
			</output>
		</layer>
		<layer id="179" name="node_gelu_0_0/nncf_smooth_quant/fq_output_0/output_low" type="Const" version="opset1">
			<data element_type="f32" shape="" offset="86408" size="4" />
			<output>
				<port id="0" precision="FP32" />
			</output>
		</layer>
		<layer id="180" name="node_gelu_0_0/nncf_smooth_quant/fq_output_0/output_high" type="Const" version="opset1">
			<data element_type="f32" shape="" offset="86412" size="4" />
			<output>
				<port id="0" precision="FP32" />
			</output>
		</layer>
		<layer id="181" name="node_gelu_0_0/nncf_smooth_quant/fq_output_0" type="FakeQuantize" version="opset1">
			<data levels="256" auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>192</dim>
				</port>
				<port id="1" precision="FP32" />
				<port id="2" precision="FP32" />
				<port id="3" precision="FP32" />
				<port id="4" precision="FP32" />
			</input>
			<output>
				<port id="5" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>192</dim>
				</port>
			</output>
		</layer>
		<layer id="182" name="Constant_122531" type="Const" version="opset1">
			<data element_type="i8" shape="192, 64" offset="86416" size="12288" />
			<output>
				<port id="0" precision="I8">
					<dim>192</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="183" name="Convert_122532" type="Convert" version="opset1">
			<data destination_type="f32" />
			<input>
				<port id="0" precision="I8">
					<dim>192</dim>
					<dim>64</dim>
				</port>
			</input>
			<output>
				<port id="1" precision="FP32">
					<dim>192</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="184" name="Constant_122533" type="Const" version="opset1">
			<data element_type="f32" shape="1, 64" offset="98704" size="256" />
			<output>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="185" name="node_MatMul_111/fq_weights_1" type="Multiply" version="opset1">
			<data auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>192</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>1</dim>
					<dim>64</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>192</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="186" name="node_MatMul_111" type="MatMul" version="opset1">
			<data transpose_a="false" transpose_b="false" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>192</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>192</dim>
					<dim>64</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="val_115">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="187" name="backbone.blocks.0.mlp.fc2.bias" type="Const" version="opset1">
			<data element_type="f32" shape="64" offset="98960" size="256" />
			<output>
				<port id="0" precision="FP32">
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="188" name="node_linear_3" type="Add" version="opset1">
			<data auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>64</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="linear_3">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="189" name="node_add_116" type="Add" version="opset1">
			<data auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="add_116">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="190" name="node_slice_6" type="Slice" version="opset8">
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>5</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="I64">
					<dim>1</dim>
				</port>
				<port id="2" precision="I64">
					<dim>1</dim>
				</port>
				<port id="3" precision="I64">
					<dim>1</dim>
				</port>
				<port id="4" precision="I64">
					<dim>1</dim>
				</port>
			</input>
			<output>
				<port id="5" precision="FP32" names="slice_6">
					<dim>1</dim>
					<dim>4</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="191" name="val_154" type="Const" version="opset1">
			<data element_type="i64" shape="4" offset="99216" size="32" />
			<output>
				<port id="0" precision="I64" names="val_154">
					<dim>4</dim>
				</port>
			</output>
		</layer>
		<layer id="192" name="node_Reshape_177" type="Reshape" version="opset1">
			<data special_zero="false" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>4</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="I64">
					<dim>4</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="view_5">
					<dim>1</dim>
					<dim>2</dim>
					<dim>2</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="193" name="node_Identity_181" type="Identity" version="opset16">
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>2</dim>
					<dim>2</dim>
					<dim>64</dim>
				</port>
			</input>
			<output>
				<port id="1" precision="FP32" names="permute_6">
					<dim>1</dim>
					<dim>2</dim>
					<dim>2</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="194" name="node_Reshape_180" type="Reshape" version="opset1">
			<data special_zero="false" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>2</dim>
					<dim>2</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="I64">
					<dim>3</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="view_6">
					<dim>1</dim>
					<dim>4</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="195" name="node_Reshape_180_0_0/nncf_smooth_quant/scale" type="Const" version="opset1">
			<data element_type="f32" shape="1, 1, 64" offset="99248" size="256" />
			<output>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>1</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="196" name="node_Reshape_180_0_0/nncf_smooth_quant" type="Multiply" version="opset1">
			<data auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>4</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>1</dim>
					<dim>1</dim>
					<dim>64</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>1</dim>
					<dim>4</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="197" name="node_Reshape_180_0_0/nncf_smooth_quant/fq_output_0/input_low" type="Const" version="opset1">
			<data element_type="f32" shape="" offset="99504" size="4" />
			<output>
				<port id="0" precision="FP32" />
			</output>
		</layer>
		<layer id="198" name="node_Reshape_180_0_0/nncf_smooth_quant/fq_output_0/input_high" type="Const" version="opset1">
			<data element_type="f32" shape="" offset="99508" size="4" />
			<output>
				<port id="0" precision="FP32" />
			</output>
		</layer>
		<layer id="199" name="node_Reshape_180_0_0/nncf_smooth_quant/fq_output_0/output_low" type="Const" version="opset1">
			<data element_type="f32" shape="" offset="99504" size="4" />
			<output>
				<port id="0" precision="FP32" />
			</output>
		</layer>
		<layer id="200" name="node_Reshape_180_0_0/nncf_smooth_quant/fq_output_0/output_high" type="Const" version="opset1">
			<data element_type="f32" shape="" offset="99508" size="4" />
			<output>
				<port id="0" precision="FP32" />
			</output>
		</layer>
		<layer id="201" name="node_Reshape_180_0_0/nncf_smooth_quant/fq_output_0" type="FakeQuantize" version="opset1">
			<data levels="256" auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>4</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="FP32" />
				<port id="2" precision="FP32" />
				<port id="3" precision="FP32" />
				<port id="4" precision="FP32" />
			</input>
			<output>
				<port id="5" precision="FP32">
					<dim>1</dim>
					<dim>4</dim>
					<dim>64</dim>
				</port>
			</output>
		</layer>
		<layer id="202" name="Constant_122535" type="Const" version="opset1">
			<data element_type="i8" shape="64, 16" offset="99512" size="1024" />
			<output>
				<port id="0" precision="I8">
					<dim>64</dim>
					<dim>16</dim>
				</port>
			</output>
		</layer>
		<layer id="203" name="Convert_122536" type="Convert" version="opset1">
			<data destination_type="f32" />
			<input>
				<port id="0" precision="I8">
					<dim>64</dim>
					<dim>16</dim>
				</port>
			</input>
			<output>
				<port id="1" precision="FP32">
					<dim>64</dim>
					<dim>16</dim>
				</port>
			</output>
		</layer>
		<layer id="204" name="Constant_122537" type="Const" version="opset1">
			<data element_type="f32" shape="1, 16" offset="100536" size="64" />
			<output>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>16</dim>
				</port>
			</output>
		</layer>
		<layer id="205" name="node_MatMul_144/fq_weights_1" type="Multiply" version="opset1">
			<data auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>64</dim>
					<dim>16</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>1</dim>
					<dim>16</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>64</dim>
					<dim>16</dim>
				</port>
			</output>
		</layer>
		<layer id="206" name="node_MatMul_144" type="MatMul" version="opset1">
			<data transpose_a="false" transpose_b="false" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>4</dim>
					<dim>64</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>64</dim>
					<dim>16</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="val_148">
					<dim>1</dim>
					<dim>4</dim>
					<dim>16</dim>
				</port>
			</output>
		</layer>
		<layer id="207" name="projection.bias" type="Const" version="opset1">
			<data element_type="f32" shape="16" offset="100600" size="64" />
			<output>
				<port id="0" precision="FP32">
					<dim>16</dim>
				</port>
			</output>
		</layer>
		<layer id="208" name="node_linear_4" type="Add" version="opset1">
			<data auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>4</dim>
					<dim>16</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>16</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="linear_4">
					<dim>1</dim>
					<dim>4</dim>
					<dim>16</dim>
				</port>
			</output>
		</layer>
		<layer id="209" name="position_embedding" type="Const" version="opset1">
			<data element_type="f32" shape="4, 16" offset="100664" size="256" />
			<output>
				<port id="0" precision="FP32" names="position_embedding">
					<dim>4</dim>
					<dim>16</dim>
				</port>
			</output>
		</layer>
		<layer id="210" name="node_add_165" type="Add" version="opset1">
			<data auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>4</dim>
					<dim>16</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>4</dim>
					<dim>16</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="add_165">
					<dim>1</dim>
					<dim>4</dim>
					<dim>16</dim>
				</port>
			</output>
		</layer>
		<layer id="211" name="Constant_70367" type="Const" version="opset1">
			<data element_type="i64" shape="" offset="51344" size="8" />
			<output>
				<port id="0" precision="I64" />
			</output>
		</layer>
		<layer id="212" name="Constant_70366" type="Const" version="opset1">
			<data element_type="i64" shape="" offset="256" size="8" />
			<output>
				<port id="0" precision="I64" />
			</output>
		</layer>
		<layer id="213" name="Constant_70365" type="Const" version="opset1">
			<data element_type="i64" shape="" offset="264" size="8" />
			<output>
				<port id="0" precision="I64" />
			</output>
		</layer>
		<layer id="214" name="Range_70368" type="Range" version="opset4">
			<data output_type="i64" />
			<input>
				<port id="0" precision="I64" />
				<port id="1" precision="I64" />
				<port id="2" precision="I64" />
			</input>
			<output>
				<port id="3" precision="I64">
					<dim>1</dim>
				</port>
			</output>
		</layer>
		<layer id="215" name="MVN_70369" type="MVN" version="opset6">
			<data eps="9.9999997473787516e-06" normalize_variance="true" eps_mode="INSIDE_SQRT" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>4</dim>
					<dim>16</dim>
				</port>
				<port id="1" precision="I64">
					<dim>1</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>1</dim>
					<dim>4</dim>
					<dim>16</dim>
				</port>
			</output>
		</layer>
		<layer id="216" name="norm.weight" type="Const" version="opset1">
			<data element_type="f32" shape="16" offset="100920" size="64" />
			<output>
				<port id="0" precision="FP32" names="norm.weight">
					<dim>16</dim>
				</port>
			</output>
		</layer>
		<layer id="217" name="Multiply_70377" type="Multiply" version="opset1">
			<data auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>4</dim>
					<dim>16</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>16</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32">
					<dim>1</dim>
					<dim>4</dim>
					<dim>16</dim>
				</port>
			</output>
		</layer>
		<layer id="218" name="norm.bias" type="Const" version="opset1">
			<data element_type="f32" shape="16" offset="100984" size="64" />
			<output>
				<port id="0" precision="FP32" names="norm.bias">
					<dim>16</dim>
				</port>
			</output>
		</layer>
		<layer id="219" name="memory" type="Add" version="opset1">
			<data auto_broadcast="numpy" />
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>4</dim>
					<dim>16</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>16</dim>
				</port>
			</input>
			<output>
				<port id="2" precision="FP32" names="memory">
					<dim>1</dim>
					<dim>4</dim>
					<dim>16</dim>
				</port>
			</output>
		</layer>
		<layer id="220" name="memory/sink_port_0" type="Result" version="opset1" output_names="memory">
			<input>
				<port id="0" precision="FP32">
					<dim>1</dim>
					<dim>4</dim>
					<dim>16</dim>
				</port>
			</input>
		</layer>
	</layers>
	<edges>
		<edge from-layer="0" from-port="0" to-layer="2" to-port="0" />
		<edge from-layer="0" from-port="0" to-layer="11" to-port="0" />
		<edge from-layer="1" from-port="0" to-layer="10" to-port="0" />
		<edge from-layer="2" from-port="1" to-layer="7" to-port="0" />
		<edge from-layer="3" from-port="0" to-layer="7" to-port="1" />
		<edge from-layer="4" from-port="0" to-layer="7" to-port="2" />
		<edge from-layer="5" from-port="0" to-layer="7" to-port="3" />
		<edge from-layer="6" from-port="0" to-layer="7" to-port="4" />
		<edge from-layer="7" from-port="5" to-layer="9" to-port="0" />
		<edge from-layer="8" from-port="0" to-layer="76" to-port="2" />
		<edge from-layer="8" from-port="0" to-layer="89" to-port="1" />
		<edge from-layer="8" from-port="0" to-layer="190" to-port="4" />
		<edge from-layer="8" from-port="0" to-layer="190" to-port="3" />
		<edge from-layer="8" from-port="0" to-layer="190" to-port="1" />
		<edge from-layer="8" from-port="0" to-layer="9" to-port="2" />
		<edge from-layer="8" from-port="0" to-layer="9" to-port="1" />
		<edge from-layer="9" from-port="3" to-layer="10" to-port="1" />
		<edge from-layer="10" from-port="2" to-layer="42" to-port="0" />
		<edge from-layer="11" from-port="1" to-layer="13" to-port="0" />
		<edge from-layer="12" from-port="0" to-layer="14" to-port="1" />
		<edge from-layer="12" from-port="0" to-layer="13" to-port="1" />
		<edge from-layer="13" from-port="2" to-layer="14" to-port="0" />
		<edge from-layer="14" from-port="2" to-layer="19" to-port="0" />
		<edge from-layer="15" from-port="0" to-layer="19" to-port="1" />
		<edge from-layer="16" from-port="0" to-layer="19" to-port="2" />
		<edge from-layer="17" from-port="0" to-layer="19" to-port="3" />
		<edge from-layer="18" from-port="0" to-layer="19" to-port="4" />
		<edge from-layer="19" from-port="5" to-layer="21" to-port="0" />
		<edge from-layer="20" from-port="0" to-layer="21" to-port="1" />
		<edge from-layer="21" from-port="2" to-layer="26" to-port="0" />
		<edge from-layer="22" from-port="0" to-layer="23" to-port="0" />
		<edge from-layer="23" from-port="1" to-layer="25" to-port="0" />
		<edge from-layer="24" from-port="0" to-layer="25" to-port="1" />
		<edge from-layer="25" from-port="2" to-layer="26" to-port="1" />
		<edge from-layer="26" from-port="2" to-layer="30" to-port="0" />
		<edge from-layer="26" from-port="2" to-layer="37" to-port="0" />
		<edge from-layer="27" from-port="0" to-layer="36" to-port="0" />
		<edge from-layer="28" from-port="0" to-layer="35" to-port="0" />
		<edge from-layer="28" from-port="0" to-layer="34" to-port="0" />
		<edge from-layer="29" from-port="0" to-layer="35" to-port="1" />
		<edge from-layer="30" from-port="1" to-layer="31" to-port="0" />
		<edge from-layer="31" from-port="1" to-layer="33" to-port="0" />
		<edge from-layer="32" from-port="0" to-layer="33" to-port="1" />
		<edge from-layer="33" from-port="2" to-layer="34" to-port="1" />
		<edge from-layer="34" from-port="2" to-layer="35" to-port="2" />
		<edge from-layer="35" from-port="3" to-layer="36" to-port="1" />
		<edge from-layer="36" from-port="2" to-layer="37" to-port="1" />
		<edge from-layer="37" from-port="2" to-layer="39" to-port="0" />
		<edge from-layer="38" from-port="0" to-layer="39" to-port="1" />
		<edge from-layer="39" from-port="2" to-layer="41" to-port="0" />
		<edge from-layer="40" from-port="0" to-layer="41" to-port="1" />
		<edge from-layer="40" from-port="0" to-layer="194" to-port="1" />
		<edge from-layer="41" from-port="2" to-layer="42" to-port="1" />
		<edge from-layer="42" from-port="2" to-layer="44" to-port="0" />
		<edge from-layer="43" from-port="0" to-layer="44" to-port="1" />
		<edge from-layer="44" from-port="2" to-layer="49" to-port="0" />
		<edge from-layer="44" from-port="2" to-layer="150" to-port="0" />
		<edge from-layer="45" from-port="0" to-layer="48" to-port="0" />
		<edge from-layer="46" from-port="0" to-layer="48" to-port="1" />
		<edge from-layer="47" from-port="0" to-layer="48" to-port="2" />
		<edge from-layer="48" from-port="3" to-layer="49" to-port="1" />
		<edge from-layer="49" from-port="2" to-layer="51" to-port="0" />
		<edge from-layer="50" from-port="0" to-layer="51" to-port="1" />
		<edge from-layer="51" from-port="2" to-layer="53" to-port="0" />
		<edge from-layer="52" from-port="0" to-layer="53" to-port="1" />
		<edge from-layer="53" from-port="2" to-layer="55" to-port="0" />
		<edge from-layer="54" from-port="0" to-layer="55" to-port="1" />
		<edge from-layer="55" from-port="2" to-layer="60" to-port="0" />
		<edge from-layer="56" from-port="0" to-layer="60" to-port="1" />
		<edge from-layer="57" from-port="0" to-layer="60" to-port="2" />
		<edge from-layer="58" from-port="0" to-layer="60" to-port="3" />
		<edge from-layer="59" from-port="0" to-layer="60" to-port="4" />
		<edge from-layer="60" from-port="5" to-layer="65" to-port="0" />
		<edge from-layer="61" from-port="0" to-layer="62" to-port="0" />
		<edge from-layer="62" from-port="1" to-layer="64" to-port="0" />
		<edge from-layer="63" from-port="0" to-layer="64" to-port="1" />
		<edge from-layer="64" from-port="2" to-layer="65" to-port="1" />
		<edge from-layer="65" from-port="2" to-layer="67" to-port="0" />
		<edge from-layer="66" from-port="0" to-layer="67" to-port="1" />
		<edge from-layer="67" from-port="2" to-layer="69" to-port="0" />
		<edge from-layer="68" from-port="0" to-layer="69" to-port="1" />
		<edge from-layer="69" from-port="2" to-layer="71" to-port="0" />
		<edge from-layer="70" from-port="0" to-layer="71" to-port="1" />
		<edge from-layer="71" from-port="2" to-layer="76" to-port="0" />
		<edge from-layer="71" from-port="2" to-layer="89" to-port="0" />
		<edge from-layer="71" from-port="2" to-layer="129" to-port="0" />
		<edge from-layer="72" from-port="0" to-layer="129" to-port="4" />
		<edge from-layer="72" from-port="0" to-layer="76" to-port="1" />
		<edge from-layer="72" from-port="0" to-layer="76" to-port="4" />
		<edge from-layer="72" from-port="0" to-layer="90" to-port="1" />
		<edge from-layer="72" from-port="0" to-layer="130" to-port="1" />
		<edge from-layer="72" from-port="0" to-layer="89" to-port="4" />
		<edge from-layer="72" from-port="0" to-layer="77" to-port="1" />
		<edge from-layer="73" from-port="0" to-layer="75" to-port="0" />
		<edge from-layer="74" from-port="0" to-layer="75" to-port="1" />
		<edge from-layer="75" from-port="2" to-layer="76" to-port="3" />
		<edge from-layer="76" from-port="5" to-layer="77" to-port="0" />
		<edge from-layer="77" from-port="2" to-layer="79" to-port="0" />
		<edge from-layer="78" from-port="0" to-layer="79" to-port="1" />
		<edge from-layer="78" from-port="0" to-layer="117" to-port="1" />
		<edge from-layer="79" from-port="2" to-layer="84" to-port="0" />
		<edge from-layer="80" from-port="0" to-layer="84" to-port="1" />
		<edge from-layer="81" from-port="0" to-layer="84" to-port="2" />
		<edge from-layer="82" from-port="0" to-layer="84" to-port="3" />
		<edge from-layer="83" from-port="0" to-layer="84" to-port="4" />
		<edge from-layer="84" from-port="5" to-layer="123" to-port="0" />
		<edge from-layer="85" from-port="0" to-layer="129" to-port="1" />
		<edge from-layer="85" from-port="0" to-layer="89" to-port="2" />
		<edge from-layer="86" from-port="0" to-layer="88" to-port="0" />
		<edge from-layer="87" from-port="0" to-layer="88" to-port="1" />
		<edge from-layer="88" from-port="2" to-layer="89" to-port="3" />
		<edge from-layer="89" from-port="5" to-layer="90" to-port="0" />
		<edge from-layer="90" from-port="2" to-layer="92" to-port="0" />
		<edge from-layer="90" from-port="2" to-layer="106" to-port="0" />
		<edge from-layer="91" from-port="0" to-layer="104" to-port="1" />
		<edge from-layer="91" from-port="0" to-layer="105" to-port="0" />
		<edge from-layer="91" from-port="0" to-layer="98" to-port="2" />
		<edge from-layer="92" from-port="1" to-layer="104" to-port="0" />
		<edge from-layer="92" from-port="1" to-layer="114" to-port="0" />
		<edge from-layer="92" from-port="1" to-layer="98" to-port="0" />
		<edge from-layer="93" from-port="0" to-layer="98" to-port="1" />
		<edge from-layer="93" from-port="0" to-layer="114" to-port="2" />
		<edge from-layer="94" from-port="0" to-layer="96" to-port="0" />
		<edge from-layer="95" from-port="0" to-layer="96" to-port="1" />
		<edge from-layer="96" from-port="2" to-layer="98" to-port="3" />
		<edge from-layer="97" from-port="0" to-layer="98" to-port="4" />
		<edge from-layer="98" from-port="5" to-layer="105" to-port="1" />
		<edge from-layer="98" from-port="5" to-layer="115" to-port="2" />
		<edge from-layer="99" from-port="0" to-layer="190" to-port="2" />
		<edge from-layer="99" from-port="0" to-layer="104" to-port="2" />
		<edge from-layer="100" from-port="0" to-layer="102" to-port="0" />
		<edge from-layer="101" from-port="0" to-layer="102" to-port="1" />
		<edge from-layer="102" from-port="2" to-layer="104" to-port="3" />
		<edge from-layer="103" from-port="0" to-layer="104" to-port="4" />
		<edge from-layer="104" from-port="5" to-layer="115" to-port="1" />
		<edge from-layer="104" from-port="5" to-layer="105" to-port="2" />
		<edge from-layer="105" from-port="3" to-layer="106" to-port="1" />
		<edge from-layer="106" from-port="2" to-layer="108" to-port="0" />
		<edge from-layer="107" from-port="0" to-layer="108" to-port="1" />
		<edge from-layer="108" from-port="2" to-layer="116" to-port="0" />
		<edge from-layer="109" from-port="0" to-layer="114" to-port="1" />
		<edge from-layer="110" from-port="0" to-layer="112" to-port="0" />
		<edge from-layer="111" from-port="0" to-layer="112" to-port="1" />
		<edge from-layer="112" from-port="2" to-layer="114" to-port="3" />
		<edge from-layer="113" from-port="0" to-layer="114" to-port="4" />
		<edge from-layer="114" from-port="5" to-layer="115" to-port="0" />
		<edge from-layer="115" from-port="3" to-layer="116" to-port="1" />
		<edge from-layer="116" from-port="2" to-layer="117" to-port="0" />
		<edge from-layer="117" from-port="2" to-layer="122" to-port="0" />
		<edge from-layer="118" from-port="0" to-layer="122" to-port="1" />
		<edge from-layer="119" from-port="0" to-layer="122" to-port="2" />
		<edge from-layer="120" from-port="0" to-layer="122" to-port="3" />
		<edge from-layer="121" from-port="0" to-layer="122" to-port="4" />
		<edge from-layer="122" from-port="5" to-layer="123" to-port="1" />
		<edge from-layer="123" from-port="2" to-layer="124" to-port="0" />
		<edge from-layer="124" from-port="1" to-layer="131" to-port="0" />
		<edge from-layer="125" from-port="0" to-layer="129" to-port="2" />
		<edge from-layer="126" from-port="0" to-layer="128" to-port="0" />
		<edge from-layer="127" from-port="0" to-layer="128" to-port="1" />
		<edge from-layer="128" from-port="2" to-layer="129" to-port="3" />
		<edge from-layer="129" from-port="5" to-layer="130" to-port="0" />
		<edge from-layer="130" from-port="2" to-layer="131" to-port="1" />
		<edge from-layer="131" from-port="2" to-layer="133" to-port="0" />
		<edge from-layer="132" from-port="0" to-layer="133" to-port="1" />
		<edge from-layer="133" from-port="2" to-layer="135" to-port="0" />
		<edge from-layer="134" from-port="0" to-layer="135" to-port="1" />
		<edge from-layer="135" from-port="2" to-layer="137" to-port="0" />
		<edge from-layer="136" from-port="0" to-layer="137" to-port="1" />
		<edge from-layer="137" from-port="2" to-layer="142" to-port="0" />
		<edge from-layer="138" from-port="0" to-layer="142" to-port="1" />
		<edge from-layer="139" from-port="0" to-layer="142" to-port="2" />
		<edge from-layer="140" from-port="0" to-layer="142" to-port="3" />
		<edge from-layer="141" from-port="0" to-layer="142" to-port="4" />
		<edge from-layer="142" from-port="5" to-layer="147" to-port="0" />
		<edge from-layer="143" from-port="0" to-layer="144" to-port="0" />
		<edge from-layer="144" from-port="1" to-layer="146" to-port="0" />
		<edge from-layer="145" from-port="0" to-layer="146" to-port="1" />
		<edge from-layer="146" from-port="2" to-layer="147" to-port="1" />
		<edge from-layer="147" from-port="2" to-layer="149" to-port="0" />
		<edge from-layer="148" from-port="0" to-layer="149" to-port="1" />
		<edge from-layer="149" from-port="2" to-layer="150" to-port="1" />
		<edge from-layer="150" from-port="2" to-layer="155" to-port="0" />
		<edge from-layer="150" from-port="2" to-layer="189" to-port="0" />
		<edge from-layer="151" from-port="0" to-layer="154" to-port="0" />
		<edge from-layer="152" from-port="0" to-layer="154" to-port="1" />
		<edge from-layer="153" from-port="0" to-layer="154" to-port="2" />
		<edge from-layer="154" from-port="3" to-layer="155" to-port="1" />
		<edge from-layer="155" from-port="2" to-layer="157" to-port="0" />
		<edge from-layer="156" from-port="0" to-layer="157" to-port="1" />
		<edge from-layer="157" from-port="2" to-layer="159" to-port="0" />
		<edge from-layer="158" from-port="0" to-layer="159" to-port="1" />
		<edge from-layer="159" from-port="2" to-layer="161" to-port="0" />
		<edge from-layer="160" from-port="0" to-layer="161" to-port="1" />
		<edge from-layer="161" from-port="2" to-layer="166" to-port="0" />
		<edge from-layer="162" from-port="0" to-layer="166" to-port="1" />
		<edge from-layer="163" from-port="0" to-layer="166" to-port="2" />
		<edge from-layer="164" from-port="0" to-layer="166" to-port="3" />
		<edge from-layer="165" from-port="0" to-layer="166" to-port="4" />
		<edge from-layer="166" from-port="5" to-layer="171" to-port="0" />
		<edge from-layer="167" from-port="0" to-layer="168" to-port="0" />
		<edge from-layer="168" from-port="1" to-layer="170" to-port="0" />
		<edge from-layer="169" from-port="0" to-layer="170" to-port="1" />
		<edge from-layer="170" from-port="2" to-layer="171" to-port="1" />
		<edge from-layer="171" from-port="2" to-layer="173" to-port="0" />
		<edge from-layer="172" from-port="0" to-layer="173" to-port="1" />
		<edge from-layer="173" from-port="2" to-layer="174" to-port="0" />
		<edge from-layer="174" from-port="1" to-layer="176" to-port="0" />
		<edge from-layer="175" from-port="0" to-layer="176" to-port="1" />
		<edge from-layer="176" from-port="2" to-layer="181" to-port="0" />
		<edge from-layer="177" from-port="0" to-layer="181" to-port="1" />
		<edge from-layer="178" from-port="0" to-layer="181" to-port="2" />
		<edge from-layer="179" from-port="0" to-layer="181" to-port="3" />
		<edge from-layer="180" from-port="0" to-layer="181" to-port="4" />
		<edge from-layer="181" from-port="5" to-layer="186" to-port="0" />
		<edge from-layer="182" from-port="0" to-layer="183" to-port="0" />
		<edge from-layer="183" from-port="1" to-layer="185" to-port="0" />
		<edge from-layer="184" from-port="0" to-layer="185" to-port="1" />
		<edge from-layer="185" from-port="2" to-layer="186" to-port="1" />
		<edge from-layer="186" from-port="2" to-layer="188" to-port="0" />
		<edge from-layer="187" from-port="0" to-layer="188" to-port="1" />
		<edge from-layer="188" from-port="2" to-layer="189" to-port="1" />
		<edge from-layer="189" from-port="2" to-layer="190" to-port="0" />
		<edge from-layer="190" from-port="5" to-layer="192" to-port="0" />
		<edge from-layer="191" from-port="0" to-layer="192" to-port="1" />
		<edge from-layer="192" from-port="2" to-layer="193" to-port="0" />
		<edge from-layer="193" from-port="1" to-layer="194" to-port="0" />
		<edge from-layer="194" from-port="2" to-layer="196" to-port="0" />
		<edge from-layer="195" from-port="0" to-layer="196" to-port="1" />
		<edge from-layer="196" from-port="2" to-layer="201" to-port="0" />
		<edge from-layer="197" from-port="0" to-layer="201" to-port="1" />
		<edge from-layer="198" from-port="0" to-layer="201" to-port="2" />
		<edge from-layer="199" from-port="0" to-layer="201" to-port="3" />
		<edge from-layer="200" from-port="0" to-layer="201" to-port="4" />
		<edge from-layer="201" from-port="5" to-layer="206" to-port="0" />
		<edge from-layer="202" from-port="0" to-layer="203" to-port="0" />
		<edge from-layer="203" from-port="1" to-layer="205" to-port="0" />
		<edge from-layer="204" from-port="0" to-layer="205" to-port="1" />
		<edge from-layer="205" from-port="2" to-layer="206" to-port="1" />
		<edge from-layer="206" from-port="2" to-layer="208" to-port="0" />
		<edge from-layer="207" from-port="0" to-layer="208" to-port="1" />
		<edge from-layer="208" from-port="2" to-layer="210" to-port="0" />
		<edge from-layer="209" from-port="0" to-layer="210" to-port="1" />
		<edge from-layer="210" from-port="2" to-layer="215" to-port="0" />
		<edge from-layer="211" from-port="0" to-layer="214" to-port="0" />
		<edge from-layer="212" from-port="0" to-layer="214" to-port="1" />
		<edge from-layer="213" from-port="0" to-layer="214" to-port="2" />
		<edge from-layer="214" from-port="3" to-layer="215" to-port="1" />
		<edge from-layer="215" from-port="2" to-layer="217" to-port="0" />
		<edge from-layer="216" from-port="0" to-layer="217" to-port="1" />
		<edge from-layer="217" from-port="2" to-layer="219" to-port="0" />
		<edge from-layer="218" from-port="0" to-layer="219" to-port="1" />
		<edge from-layer="219" from-port="2" to-layer="220" to-port="0" />
	</edges>
	<rt_info>
		<info name="OpenVINO Runtime" value="2026.5.1-23908-ab249a03430-releases/2026/5.1" />
		<nncf>
			<friendly_names_were_updated value="True" />
			<quantization>
				<advanced_parameters value="{'overflow_fix': 'enable', 'quantize_outputs': False, 'inplace_statistics': True, 'disable_channel_alignment': True, 'disable_bias_correction': False, 'batchwise_statistics': None, 'activations_quantization_params': None, 'weights_quantization_params': None, 'quantizer_propagation_rule': '3', 'activations_range_estimator_params': None, 'weights_range_estimator_params': {'min': {'statistics_type': None, 'aggregator_type': None, 'clipping_value': None, 'quantile_outlier_prob': 0.0001}, 'max': {'statistics_type': None, 'aggregator_type': None, 'clipping_value': None, 'quantile_outlier_prob': 0.0001}}, 'bias_correction_params': {'apply_for_all_nodes': False, 'threshold': None}, 'smooth_quant_alphas': {'convolution': -1, 'matmul': 0.5}, 'smooth_quant_alpha': None, 'backend_params': {}}" />
				<fast_bias_correction value="True" />
				<ignored_scope>
					<types value="['GroupConvolution']" />
				</ignored_scope>
				<model_type value="transformer" />
				<preset value="None" />
				<subset_size value="80" />
				<target_device value="ANY" />
			</quantization>
			<version value="3.4.0" />
		</nncf>
	</rt_info>
</net>
